"""The processes that a command starts, and that never outlive it."""
