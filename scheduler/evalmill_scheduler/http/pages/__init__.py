"""The pages for a browser: the list of sweeps, and each one's report, live."""
