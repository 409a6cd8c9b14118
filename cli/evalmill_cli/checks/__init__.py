"""What `doctor` checks, and what other commands check before any work."""
