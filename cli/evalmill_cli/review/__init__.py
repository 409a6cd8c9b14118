"""Showing a waiting run to a person, and recording what they decide."""
