"""The worker's end of Redis: heartbeats, results and shared verdicts."""
