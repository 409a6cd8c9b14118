"""Commands that run sweeps: on a cluster, or on a cluster of one machine."""
