"""The long-running scheduler: its API, its data folder and its metrics."""
