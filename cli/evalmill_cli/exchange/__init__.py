"""Results out to other tools, and other graders' verdicts in."""
