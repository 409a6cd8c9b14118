"""Speed, scale and the parts of the soak. docs/cluster-speed.md has the method."""
