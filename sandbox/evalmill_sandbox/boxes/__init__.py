"""Boxes: the containers and jails that a sandbox keeps, and the stream to each."""
