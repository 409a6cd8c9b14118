"""The sandbox's own faults, kept apart from anything a candidate did."""


class SandboxError(Exception):
    """The sandbox could not be had, or broke. Never a verdict."""
