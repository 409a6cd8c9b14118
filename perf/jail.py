"""Bubblewrap for a tool that runs the models' code as it is."""

from pathlib import Path

_SCRATCH = 2 << 30


def jail(folder: Path, *readable: Path) -> list[str]:
    """The start of a command that has no network, and one folder to write in.

    It does not limit memory or processes.
    """
    words: list[object] = [
        *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
        *("--size", _SCRATCH, "--tmpfs", "/tmp", "--size", _SCRATCH, "--tmpfs", "/run"),
        *(word for path in readable for word in ("--ro-bind", path, path)),
        *("--bind", folder, folder),
    ]
    return list(map(str, words))
