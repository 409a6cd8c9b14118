"""The sandbox's own faults, kept apart from anything a candidate did."""


class SandboxError(Exception):
    """A sandbox that could not be had, or broke. Never a verdict."""


class SandboxLost(SandboxError):
    """A box that worked died during a job. The next job gets a new one."""


class Denied(SandboxError):
    """The host refused something that the limits promise. It may not the next time."""


class LimitTooLow(Denied):
    """A limit of the host's that is below a job's, which no second try would change."""
