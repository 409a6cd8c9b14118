"""Speed, scale and the parts of the soak. docs/measurements.md has the method."""
