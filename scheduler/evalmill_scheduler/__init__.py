"""The scheduler: sweeps, their files, dispatch, and the HTTP API with its `client`."""
