"""The generate, validate and repair loop: its graph, budget, journal, checkpoints and review."""
