"""Fetching from Debian's pool the libraries that conda-forge lacks."""

import hashlib
import http.client
import io
import os
import re
import tarfile
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from evalmill_sandbox.building.steps import StepFailed, Steps

APT_SOURCES = "cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null"
# In either of apt's formats. Other makers' repositories end in /debian too, but have no `main`.
_MIRROR = re.compile(
    r"^(?:deb .*?|URIs: *)(https?://\S+/debian)/?\s+(?:Suites:.*\s+Components:|\S+) +main\b", re.M
)
_ADVICE = "EVALMILL_DEBIAN_MIRROR names a mirror of Debian, as a URL that ends in /debian."
_MEMBER, _HEADER_BYTES = b"data.tar.xz", 60
_MOST_BYTES = 256 << 20


def find_mirror(*sources: Callable[[], str]) -> str:
    """The variable's, or else the first that one of these lists of apt's sources has."""
    if given := os.environ.get("EVALMILL_DEBIAN_MIRROR"):
        return given.rstrip("/")
    for read in (_own_sources, *sources):
        if found := _MIRROR.search(read()):
            return found[1]
    raise StepFailed(f"It needs packages of Debian's, and apt knows no mirror here. {_ADVICE}")


def unpack_package(mirror: Callable[[], str], file: str, sha256: str, steps: Steps) -> None:
    kept = steps.downloads / "debian" / sha256
    data = kept.read_bytes() if kept.exists() else b""
    if hashlib.sha256(data).hexdigest() != sha256:
        data = _download(mirror(), file)
        if hashlib.sha256(data).hexdigest() != sha256:
            raise StepFailed(f"The mirror's {file} is not the pinned one. {_ADVICE}")
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(data)
    # A package is an `ar` archive, whose last member holds the files.
    with tarfile.open(fileobj=io.BytesIO(data[data.index(_MEMBER) + _HEADER_BYTES :])) as archive:
        for member in archive:
            if member.isfile() and ".." not in PurePosixPath(member.name).parts:
                path = steps.folder / "debian" / member.name.lstrip("/")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes((archive.extractfile(member) or io.BytesIO()).read())


def _download(mirror: str, file: str) -> bytes:
    try:
        with urllib.request.urlopen(f"{mirror}/pool/{file}", timeout=60) as answer:
            return bytes(answer.read(_MOST_BYTES))
    except (ValueError, http.client.InvalidURL):
        # Their words would quote the URL, which may hold a password.
        cause = "the mirror's URL is not valid"
    except (OSError, http.client.HTTPException) as error:
        cause = str(getattr(error, "reason", error))
    raise StepFailed(f"{file} could not be fetched ({cause}). {_ADVICE}")


def _own_sources() -> str:
    texts = []
    for path in sorted(Path("/etc/apt").glob("sources.list*")):
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            with suppress(OSError):
                texts.append(file.read_text(errors="replace"))
    return "\n".join(texts)
