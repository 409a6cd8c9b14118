"""Plugins as an editable install leaves them, so that a test needs no package index."""

import sys
from contextlib import contextmanager
from pathlib import Path

from evalmill.plugins import registry


def write_distribution(folder, package, points):
    """`points` has each entry point's value under GROUP.NAME."""
    (info := folder / f"{package}-1.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    lines = ("[evalmill.{}]\n{} = {}\n".format(*key.split("."), to) for key, to in points.items())
    (info / "entry_points.txt").write_text("".join(lines))


def forget_plugins(folder):
    """As if this were a new process."""
    registry.load.cache_clear()
    registry._registered.cache_clear()
    registry._digest_at_import.cache_clear()
    registry._loaded.clear()
    for name, module in list(sys.modules.items()):
        if Path(vars(module).get("__file__") or "/").is_relative_to(folder):
            del sys.modules[name]


@contextmanager
def installed(folder, package, points):
    """For this process. Another finds them with the folder on its PYTHONPATH."""
    write_distribution(folder, package, points)
    sys.path.insert(0, str(folder))
    forget_plugins(folder)
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        forget_plugins(folder)
