"""Whose a container is, so that one whose owner died before starting it can be removed.

A running container needs none of this: its input ends with its owner, and it removes itself.
"""

import contextlib
import os
import socket
import time
from pathlib import Path

import docker
import psutil
from docker.errors import APIError

PLACE_LABEL = "evalmill.sandbox.place"
PID_LABEL = "evalmill.sandbox.pid"
# No owner takes this long between making a container and starting it.
_STALE_SECONDS = 3600


def labels() -> dict[str, str]:
    return {PLACE_LABEL: _place(), PID_LABEL: str(os.getpid())}


def reap(api: docker.APIClient) -> None:
    here = _place()
    for container in api.containers(all=True, filters={"label": [PLACE_LABEL, PID_LABEL]}):
        place, pid = container["Labels"][PLACE_LABEL], container["Labels"][PID_LABEL]
        orphan = place == here and pid.isdecimal() and not psutil.pid_exists(int(pid))
        never_ran = container["State"] == "created"
        if orphan or (never_ran and time.time() - container["Created"] > _STALE_SECONDS):
            with contextlib.suppress(APIError):
                api.remove_container(container["Id"], force=True, v=True)


def _place() -> str:
    """Where a process id means what it means here: this boot, and this pid namespace."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return socket.gethostname()
