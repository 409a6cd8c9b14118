"""What runs inside a sandbox. It needs only the standard library, and is sent there as source."""

# Part of every fingerprint. Raise it when the same program could get another result.
VERSION = 2

# In the order in which they import one another.
MODULES = (
    "wire",
    "plain",
    "preview",
    "digest",
    "refusals",
    "records",
    "syscalls",
    "lockdown",
    "scratch",
    "processes",
    "stopwatch",
    "witness",
    "loading",
    "calls",
    "candidate",
    "supervisor",
)
# Sent to a box when a job first needs them: what they import would make every fork slower.
DRIVERS = {
    "calls": (),
    "script": ("script",),
    "faked_streams": ("faked_streams",),
    "printing_calls": ("printing_calls",),
    "traced": ("traced",),
    "suite": ("honesty", "frameworks", "suite"),
    "compiler": ("commands", "compiler"),
    "executable": ("script", "commands", "executable"),
}
