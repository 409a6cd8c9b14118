"""Bubblewrap for a tool that runs the models' code as it is."""

from pathlib import Path


def jail(folder: Path, *readable: Path) -> list[str]:
    """The start of a command that has no network, and one folder to write in."""
    words: list[object] = [
        *("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev"),
        *("--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run"),
        *(word for path in readable for word in ("--ro-bind", path, path)),
        *("--bind", folder, folder),
    ]
    return list(map(str, words))
