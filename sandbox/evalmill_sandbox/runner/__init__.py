"""What runs inside a sandbox. It needs only the standard library, and is sent there as source."""

# Part of every fingerprint. Raise it when the same program could get another result.
VERSION = 1

# In the order in which they import one another.
MODULES = (
    "wire",
    "plain",
    "preview",
    "digest",
    "records",
    "syscalls",
    "lockdown",
    "scratch",
    "stopwatch",
    "candidate",
    "supervisor",
)
