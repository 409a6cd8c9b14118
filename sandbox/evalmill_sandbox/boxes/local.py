"""Boxes without Docker: this machine's Python under bubblewrap, or with nothing around it."""

import contextlib
import importlib.util
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from evalmill_sandbox.boxes import host
from evalmill_sandbox.boxes.box import BOOTSTRAP, VARIABLES, Launch
from evalmill_sandbox.building import PREFIX
from evalmill_sandbox.building.folders import Folder, ready_folder
from evalmill_sandbox.building.target import Target, base_interpreter
from evalmill_sandbox.environments import Environment
from evalmill_sandbox.errors import Denied, SandboxError
from evalmill_sandbox.runner.wire import MOST_THREADS
from evalmill_sandbox.toolchain import Toolchain

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/nix/store")
_PROGRAMS = ("/bin", "/usr/bin", "/etc/alternatives")
_HOSTS = Path(__file__).with_name("hosts")
_SCRATCH_BYTES = 64 << 20
_TREE_SCRATCH_BYTES = 1 << 30
# If memory runs out, a jail is the first to go. It cannot say so itself: its /proc is read-only.
_FIRST_TO_GO = ("/bin/sh", "-c", '{ echo 1000 >/proc/self/oom_score_adj; } 2>&-; exec "$@"', "sh")
_PYTHON_FLAGS = ("-s", "-c", BOOTSTRAP)
_Notify = Callable[[str], None]


class LocalLauncher:
    """A launcher of bubblewrap jails. `other_user`, for root only, gives candidates a user id."""

    kind = "local"

    def __init__(
        self, environment: Environment, notify: _Notify = lambda _: None, *, other_user: bool
    ) -> None:
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            raise SandboxError("bubblewrap is not installed (no `bwrap` on PATH).")
        self._other_user = other_user
        self._toolchain = environment.toolchain
        self.has_toolchain = environment.toolchain is not None
        if environment.has_python:
            self._packages = []
            mounts = _folder_mounts(ready_folder(environment, Target.here(), notify))
            python = [f"{PREFIX}/bin/python"]
        else:
            packages = _package_files(environment)
            self._packages = [_inside(folder) for folder in packages]
            mounts = [*_python_mounts(), *_package_mounts(packages)]
            python = [_inside(base_interpreter()), "-S"]
        if self.has_toolchain:
            mounts += _at_prefix(ready_folder(environment, Target.here(), notify))
        self._counts: dict[str, list[tuple[str, str]]] = {}
        for name, counts in host.counts().items():
            for number, (file, word) in enumerate(counts):
                inside = Path(f"/run/{name}-{number}")
                mounts += [*_parents(inside), "--ro-bind-try", file, str(inside)]
                self._counts.setdefault(name, []).append((str(inside), word))
        start = ["--remount-ro", "/", *python, *_PYTHON_FLAGS]
        self._commands = {
            tree: [*_FIRST_TO_GO, bwrap, *_walls(bwrap, other_user, tree), *mounts, *start]
            for tree in (False, True)
        }

    def launch(self, memory_mb: int, tree: bool = False) -> Launch:
        # The kernel counts threads by user, so each box takes an id that nobody has.
        user = 2**30 + secrets.randbelow(2**29) if self._other_user else None
        setup = {"isolated": True, "user": user, "threads": MOST_THREADS, "tree": tree}
        writable = ["/dev/shm"] if tree else []
        return _start(
            self._commands[tree],
            self._packages,
            self._toolchain,
            **setup,
            toolchain=PREFIX if self.has_toolchain else "",
            counts=self._counts,
            also_writable=writable,
        )


class UnsafeLauncher:
    """A launcher of the runner with its limits, but with all the user's rights over files."""

    kind = "unsafe"

    def __init__(self, environment: Environment, notify: _Notify = lambda _: None) -> None:
        self._toolchain = environment.toolchain
        self.has_toolchain = environment.toolchain is not None
        self._folder = ""
        if environment.has_folder:
            self._folder = str(ready_folder(environment, Target.here(), notify).path)
        if environment.has_python:
            self._packages = []
            self._python = [f"{self._folder}/bin/python"]
        else:
            self._packages = [str(folder) for folder in _package_files(environment)]
            self._python = [str(base_interpreter()), "-S"]

    def launch(self, memory_mb: int, tree: bool = False) -> Launch:
        command = [*self._python, *_PYTHON_FLAGS]
        setup: dict[str, object] = {
            "isolated": False,
            "user": None,
            "threads": None,
            "tree": tree,
            "also_writable": [],
            "counts": host.counts(),
            "toolchain": self._folder if self.has_toolchain else "",
            "temporary": tempfile.gettempdir(),
        }
        return _start(command, self._packages, self._toolchain, **setup)


def _start(
    command: list[str], packages: list[str], tools: Toolchain | None, **setup: object
) -> Launch:
    # A tree's other programs do not tell us what they were refused, so the room must be there.
    if setup["tree"] and (shortfall := host.process_shortfall(MOST_THREADS)):
        raise Denied(shortfall)
    setup |= {"packages": packages}
    ours, theirs = socket.socketpair()
    with theirs:
        try:
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                env=VARIABLES,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            ours.close()
            failure = SandboxError(f"Could not start {command[0]}: {error}")
            raise host.as_denial(error) or failure from error

    def end() -> bytes:
        try:
            return process.communicate(timeout=5)[1]
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return process.communicate()[1]

    return Launch(ours, multiplexed=False, setup=setup, end=end, toolchain=tools)


def _walls(bwrap: str, other_user: bool, tree: bool) -> list[str]:
    arguments = ["--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts"]
    arguments += ["--unshare-cgroup-try", "--hostname", "sandbox", "--as-pid-1"]
    arguments += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if other_user:
        for capability in ("CAP_SETUID", "CAP_SETGID", "CAP_KILL"):
            arguments += ["--cap-add", capability]
    else:
        arguments += ["--unshare-user"]
    arguments += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    usage = subprocess.run([bwrap, "--help"], capture_output=True, text=True, check=False).stdout
    sizes = {"/tmp": _SCRATCH_BYTES}
    if tree:
        sizes = {"/tmp": _TREE_SCRATCH_BYTES, "/dev/shm": _SCRATCH_BYTES}
        for path in map(Path, _PROGRAMS):
            arguments += [*_parents(path), "--ro-bind-try", str(path), str(path)]
        arguments += ["--ro-bind", str(_HOSTS), "/etc/hosts"]
    for folder, size in sizes.items():
        arguments += ["--size", str(size)] if "--size" in usage else []
        arguments += ["--perms", "1777", "--tmpfs", folder]
    return [*arguments, "--remount-ro", "/dev"]


def _python_mounts() -> list[str]:
    """Python and the libraries that it links to: nothing else of the host."""
    stdlib = Path(sysconfig.get_path("stdlib")).resolve()
    return _with_libraries(Path(sys.base_prefix).resolve() / "lib", stdlib, base_interpreter())


def _with_libraries(*shown: Path) -> list[str]:
    arguments: list[str] = []
    for path in dict.fromkeys([*map(Path, _LIBRARIES), *shown]):
        if path.exists():
            arguments += [*_parents(path), "--ro-bind", str(path), _inside(path)]
    return arguments


def _at_prefix(folder: Folder) -> list[str]:
    return [*_parents(Path(PREFIX)), "--ro-bind", str(folder.path), PREFIX]


def _folder_mounts(folder: Folder) -> list[str]:
    arguments = _at_prefix(folder)
    if folder.own_python:
        return [*_with_libraries(), *arguments]
    # The folder links to this machine's Python, which may have another path in there.
    arguments += ["--tmpfs", f"{PREFIX}/bin"]
    for command in (folder.path / "bin").iterdir():
        if command.is_symlink():
            arguments += ["--symlink", _inside(command.resolve()), f"{PREFIX}/bin/{command.name}"]
        else:
            arguments += ["--ro-bind", str(command), f"{PREFIX}/bin/{command.name}"]
    return [*_python_mounts(), *arguments, "--remount-ro", f"{PREFIX}/bin"]


def _package_mounts(packages: dict[Path, list[Path]]) -> list[str]:
    arguments: list[str] = []
    for folder, entries in packages.items():
        arguments += [*_parents(folder), "--tmpfs", _inside(folder)]
        for entry in entries:
            arguments += ["--ro-bind", str(entry), _inside(entry)]
        arguments += ["--remount-ro", _inside(folder)]
    return arguments


def _parents(path: Path) -> list[str]:
    """Left to bubblewrap, the folders on the way could be closed to another user."""
    return ["--perms", "0755", "--dir", str(Path(_inside(path)).parent)]


def _inside(path: Path) -> str:
    """/tmp is the scratch folder in there, so an environment that lives under ours moves."""
    return f"/host{path}" if path.is_relative_to("/tmp") else str(path)


def _package_files(environment: Environment) -> dict[Path, list[Path]]:
    """Each folder that holds one of the sandbox's packages, and their files in it."""
    folders: dict[Path, list[Path]] = {}
    for name in environment.packages:
        spec = importlib.util.find_spec(name)
        if spec is None or spec.origin is None:
            raise SandboxError(f"The local sandbox needs {name}: pip install {name}")
        origin = Path(spec.origin)
        folder = origin.parents[1 if spec.submodule_search_locations else 0].resolve()
        for pattern in (name, f"{name}.py", f"{name}.libs", f"{name}-*-info"):
            folders.setdefault(folder, []).extend(folder.glob(pattern))
    return folders
