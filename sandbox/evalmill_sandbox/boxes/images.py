"""Finding the sandbox's image, or building it on first use."""

import contextlib
import fcntl
import hashlib
import importlib.util
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

import docker
from docker.errors import DockerException, NotFound

from evalmill_sandbox.building.target import Target
from evalmill_sandbox.errors import SandboxError

PUBLIC_BASE = "python:3.11-slim-bookworm"
STANDIN_BASE = "evalmill-standin:bookworm"
REGISTRY_SECONDS = 10.0
_RECIPE = ("Dockerfile", "requirements.txt")
_ASK_PYTHON = (
    "import os, sys; "
    "print('%d.%d' % sys.version_info[:2], os.uname().machine, os.path.realpath(sys.executable))"
)


def ready_image(api: docker.APIClient, recipe: Path, notify: Callable[[str], None]) -> str:
    """The image's id, which stays the same even if its tag moves."""
    if given := os.environ.get("EVALMILL_SANDBOX_IMAGE"):
        if image := find_image(api, given) or _pull(api, given):
            return image
        raise SandboxError(
            f"EVALMILL_SANDBOX_IMAGE names {given}, which Docker neither has nor can pull."
        )
    chosen = os.environ.get("EVALMILL_SANDBOX_BASE")
    bases = [chosen] if chosen else [PUBLIC_BASE, STANDIN_BASE]
    if image := _built(api, recipe, bases):
        return image
    base = _first_available(api, bases)
    notify("Building the sandbox's image. This happens once, and takes a minute or two.")
    # One build at a time on this machine. The recipe is the lock, so no file is left behind.
    with (recipe / _RECIPE[0]).open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _built(api, recipe, bases) is None:
            _build_somehow(api, recipe, base)
    if image := _built(api, recipe, bases):
        return image
    raise SandboxError("The sandbox's image was removed as soon as it was built.")


def tag_for(recipe: Path, base: str) -> str:
    text = b"\0".join([base.encode(), *((recipe / name).read_bytes() for name in _RECIPE)])
    return f"evalmill-sandbox:{hashlib.sha256(text).hexdigest()[:12]}"


def _built(api: docker.APIClient, recipe: Path, bases: Sequence[str]) -> str | None:
    return next(filter(None, (find_image(api, tag_for(recipe, base)) for base in bases)), None)


def find_image(api: docker.APIClient, name: str) -> str | None:
    try:
        return str(api.inspect_image(name)["Id"])  # type: ignore[no-untyped-call]
    except NotFound:
        return None


def _pull(api: docker.APIClient, name: str) -> str | None:
    """A download may take as long as it needs, but the registry must answer soon."""
    answered = threading.Event()

    def download() -> None:
        try:
            with contextlib.suppress(DockerException, OSError):
                for _ in api.pull(name, stream=True):
                    answered.set()
        finally:
            answered.set()

    downloading = threading.Thread(target=download, name="sandbox-pull", daemon=True)
    downloading.start()
    if not answered.wait(REGISTRY_SECONDS):
        return None
    downloading.join()
    return find_image(api, name)


def _first_available(api: docker.APIClient, bases: Sequence[str]) -> str:
    for base in bases:
        if find_image(api, base):
            return base
    # The stand-in is made here. A registry's image of that name would be a stranger's.
    if bases[0] != STANDIN_BASE and _pull(api, bases[0]):
        return bases[0]
    raise SandboxError(
        f"Docker cannot pull {bases[0]}. Set EVALMILL_SANDBOX_BASE to an image that it has, "
        "with Python 3.11 or newer and pip."
    )


def _build_somehow(api: docker.APIClient, recipe: Path, base: str) -> None:
    # Where nothing can be pulled, a container seldom reaches a package index.
    if base != STANDIN_BASE and _build(api, recipe, base, []) is None:
        return
    with tempfile.TemporaryDirectory(prefix="evalmill-wheels-") as folder:
        _download_wheels(recipe / _RECIPE[1], python_of(api, base)[0], folder)
        problem = _build(api, recipe, base, sorted(Path(folder).glob("*.whl")))
    if problem is not None:
        raise SandboxError(f"The sandbox's image could not be built on {base}: {problem}")


def _build(api: docker.APIClient, recipe: Path, base: str, wheels: Sequence[Path]) -> str | None:
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w", dereference=True) as archive:
        for name in _RECIPE:
            archive.add(recipe / name, name)
        for path in wheels:
            archive.add(path, f"wheels/{path.name}")
    return build_image(api, context, tag_for(recipe, base), base, offline=bool(wheels))


def build_image(
    api: docker.APIClient, context: IO[bytes], tag: str, base: str, *, offline: bool
) -> str | None:
    """Returns what went wrong, if anything did."""
    context.seek(0)
    last = ""
    for event in api.build(
        fileobj=context,
        custom_context=True,
        tag=tag,
        buildargs={"BASE": base},
        network_mode="none" if offline else None,
        forcerm=True,
        decode=True,
    ):
        if "error" in event:
            return last or str(event["error"])
        if "ERROR" in event.get("stream", "") or "not found" in event.get("stream", ""):
            last = event["stream"].replace("\x1b[91m", "").replace("\x1b[0m", "").strip()
    return None


def printed_in(api: docker.APIClient, image: str, command: list[str]) -> str:
    container = api.create_container(image, entrypoint=command, network_disabled=True, tty=True)
    try:
        api.start(container)
        api.wait(container)
        return str(api.logs(container).decode(errors="replace"))
    finally:
        api.remove_container(container, force=True, v=True)


def python_of(api: docker.APIClient, base: str) -> tuple[Target, str]:
    """An image's Python version and processor, and the path of that Python."""
    words = printed_in(api, base, ["python3", "-c", _ASK_PYTHON]).split()
    if len(words) != 3:
        raise SandboxError(f"Python does not run in {base}: {' '.join(words)[:300]}")
    return Target(words[0], words[1]), words[2]


def _pip() -> list[str]:
    """An environment that uv or pipx made has none of its own."""
    if importlib.util.find_spec("pip") is not None:
        return [sys.executable, "-m", "pip"]
    if program := shutil.which("pip3") or shutil.which("pip"):
        return [program]
    raise SandboxError("Downloading the sandbox's packages needs pip, and there is none on PATH.")


def _download_wheels(pins: Path, target: Target, folder: str) -> None:
    command = [*_pip(), "download", "--quiet", "--only-binary=:all:"]
    command += ["--python-version", target.python, "--dest", folder, "-r", str(pins)]
    for tag in ("manylinux_2_28", "manylinux2014"):
        command += ["--platform", f"{tag}_{target.machine}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise SandboxError(
            f"pip could not download the sandbox's packages ({cause}). "
            "Without an index, point PIP_FIND_LINKS at a folder with their wheels."
        )
