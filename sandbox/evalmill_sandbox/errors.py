"""The sandbox's own faults, kept apart from anything a candidate did."""


class SandboxError(Exception):
    """A sandbox that could not be had, or broke. Never a verdict."""


class SandboxLost(SandboxError):
    """A box that worked died during a job. The next job gets a new one."""
