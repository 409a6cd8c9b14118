"""The image of an environment that is a folder: the default image, with that folder copied in."""

import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import docker

from evalmill_sandbox.boxes.images import build_image, find_image, printed_in, python_of
from evalmill_sandbox.building import PREFIX
from evalmill_sandbox.building.debian import APT_SOURCES
from evalmill_sandbox.building.folders import FINISH, Folder, locked, ready_folder
from evalmill_sandbox.building.steps import progress
from evalmill_sandbox.environments import Environment
from evalmill_sandbox.errors import SandboxError

_ASK_APT = ["sh", "-c", APT_SOURCES]


def ready_folder_image(
    api: docker.APIClient, base: str, environment: Environment, notify: Callable[[str], None]
) -> str:
    """The image's id. It is named by what the folder holds, so it follows a rebuilt folder."""
    target, python = python_of(api, base)
    folder = ready_folder(environment, target, notify, partial(printed_in, api, base, _ASK_APT))
    content = json.dumps([base, folder.recipe, folder.installed]).encode()
    tag = f"evalmill-environment:{hashlib.sha256(content).hexdigest()[:12]}"
    if image := find_image(api, tag):
        return image
    problem = None
    with locked(folder, notify):
        if find_image(api, tag) is None:
            with (
                progress(notify, f"Copying the environment {environment.name!r} into an image"),
                tempfile.TemporaryFile(dir=folder.path.parent) as context,
            ):
                _pack(folder, python, context)
                problem = build_image(api, context, tag, base, offline=not _sets_up(folder))
    if image := find_image(api, tag):
        return image
    raise SandboxError(
        f"Docker could not build the image of the environment {environment.name!r}: "
        f"{problem or 'it was removed at once'}. `docker system df` shows the space in use."
    )


def _sets_up(folder: Folder) -> Path | None:
    """A toolchain's setup, where it could not run on this machine and must in the image."""
    toolchain = folder.environment.toolchain
    return toolchain.setup if toolchain and not folder.runs_here else None


def _pack(folder: Folder, python: str, context: IO[bytes]) -> None:
    lines = ["ARG BASE", "FROM ${BASE}", f"COPY folder {PREFIX}"]
    if setup := _sets_up(folder):
        script = f"cd {PREFIX} && SETUP=/opt/setup sh -eu /opt/setup/setup.sh && chmod -R a+rX ."
        lines += ["USER 0", "COPY setup /opt/setup", f"RUN {script}"]
    elif folder.environment.has_python and not folder.runs_here:
        finish = folder.finish_command(f"{PREFIX}/bin/python", PREFIX, "/opt/finish.py")
        lines += ["USER 0", "COPY finish.py /opt/", f"RUN {json.dumps(finish)}"]
    dockerfile = "\n".join(lines).encode()

    def with_the_images_python(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        if entry.name == "folder/bin/python" and folder.lends_python:
            entry.linkname = python
        entry.uid = entry.gid = 0
        return entry

    with tarfile.open(fileobj=context, mode="w", format=tarfile.GNU_FORMAT) as archive:
        entry = tarfile.TarInfo("Dockerfile")
        entry.size = len(dockerfile)
        archive.addfile(entry, io.BytesIO(dockerfile))
        archive.add(FINISH, "finish.py")
        if setup:
            archive.add(setup, "setup")
        archive.add(folder.path, "folder", filter=with_the_images_python)
