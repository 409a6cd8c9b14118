"""What runs inside a sandbox. It needs only the standard library, and is sent there as source."""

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
