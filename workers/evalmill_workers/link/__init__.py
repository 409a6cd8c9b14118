"""The worker's end of Redis: heartbeats, results, problems and shared verdicts."""
