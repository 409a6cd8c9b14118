"""What sets one container engine apart from another, as far as a box can tell."""

import re
from dataclasses import dataclass
from typing import Any

from evalmill_sandbox.errors import SandboxError

GVISOR = "gvisor"
# These run a program on the host's own kernel, as the local sandbox does.
_PLAIN_RUNTIMES = ("runc", "crun", "nvidia", "io.containerd.runc.v2")


@dataclass(frozen=True)
class Engine:
    """`runtime` is what the fingerprint says of it: nothing, unless verdicts may differ."""

    podman: bool
    runtime: str

    def tmpfs(self, folders: dict[str, str]) -> dict[str, str]:
        """The mounts after which a read-only container can write to `folders` alone."""
        if not self.podman:
            return folders
        # It refuses to count inodes, but they still take from the container's memory.
        taken = {path: re.sub(r",nr_inodes=\d+", "", its) for path, its in folders.items()}
        # It would make these writable, and one program could leave files there for the next.
        return dict.fromkeys(("/run", "/var/tmp"), "ro,mode=755") | taken


def read_engine(version: dict[str, Any], info: dict[str, Any], asked: str | None) -> Engine:
    """From the engine's answers to /version and /info, for the runtime that was `asked` for."""
    podman = any("Podman" in each["Name"] for each in version.get("Components") or ())
    known, default = info.get("Runtimes") or {}, info.get("DefaultRuntime", "")
    if asked is not None and asked not in known:
        raise SandboxError(f"Docker has no runtime {asked!r}, only {', '.join(known)}.")
    if podman and asked not in (None, default):
        raise SandboxError(
            f"Podman's socket would ignore the runtime {asked!r}, and use {default!r}. "
            f"Start it with `podman --runtime {asked} system service`."
        )
    name = asked or default
    # The operator chooses the name, so the path of its program counts too.
    if "runsc" in f"{name} {known.get(name, {}).get('path')}" or GVISOR in name:
        return Engine(podman, GVISOR)
    return Engine(podman, "" if name in (default, *_PLAIN_RUNTIMES) else name)
