"""Fetching from conda-forge what no wheel has: a Python, compilers, programs, and NLTK's data.

It runs as a process of its own, so that an interrupt ends it and its memory is given back.
"""

import asyncio
import io
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

import rattler
from rattler.package_streaming import download_to_path

from evalmill_sandbox.building import PREFIX

_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# Those of an old Debian, so that the result runs in any box and not only on this machine.
_SYSTEM = {"__unix": "0", "__linux": "4.19", "__glibc": "2.28"}


def _channel() -> str:
    return os.environ.get("EVALMILL_CONDA_CHANNEL") or "conda-forge"


async def install(downloads: Path, machine: str, specs: list[str]) -> None:
    subdir = rattler.Subdir(_SUBDIRS.get(machine, f"linux-{machine}"))
    records = await rattler.solve(
        [_channel()],
        specs,
        gateway=rattler.Gateway(downloads / "channels"),
        platforms=[subdir, "noarch"],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in _SYSTEM.items()
        ],
    )
    await rattler.install(
        records,
        Path.cwd(),
        cache_dir=downloads / "packages",
        platform=subdir,
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=PREFIX,
    )


async def fetch_nltk_data(downloads: Path, version: str, parts: list[str]) -> None:
    """The package holds all of NLTK's data, several GB, so only `parts` are unpacked."""
    found = await rattler.Gateway(downloads / "channels").query(
        [_channel()], ["linux-64"], [f"nltk_data =={version}"], recursive=False
    )
    urls = [record.url for records in found for record in records if record.url.endswith(".bz2")]
    if not urls:
        raise LookupError(f"the channel has no nltk_data {version}")
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        package, data = Path(scratch, "package"), Path(scratch, "data")
        await download_to_path(rattler.Client.default_client(), urls[0], package)
        unpack_parts(package, parts, data)
        data.rename("nltk_data")


def unpack_parts(package: Path, parts: list[str], folder: Path) -> None:
    with tarfile.open(package, "r|bz2") as archive:
        for member in archive:
            name = member.name.partition("nltk_data/")[2]
            wanted = any(name.startswith((f"{part}/", f"{part}.zip")) for part in parts)
            if wanted and member.isfile() and ".." not in PurePosixPath(name).parts:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), file)
    for part in parts:
        zipped = folder / f"{part}.zip"
        if not (folder / part).is_dir() and not zipped.exists():
            raise LookupError(f"the package lacks {part}")
        # NLTK asks for some parts, such as VADER's lexicon, by the name of their archive.
        if not zipped.exists():
            with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as packed:
                for path in sorted((folder / part).rglob("*")):
                    packed.write(path, path.relative_to(zipped.parent))


if __name__ == "__main__":
    errand = {"install": install, "nltk-data": fetch_nltk_data}[sys.argv[1]]
    try:
        asyncio.run(errand(Path(sys.argv[2]), sys.argv[3], sys.argv[4:]))
    except Exception as error:
        print(f"{str(error).strip().rstrip('.')}.", file=sys.stderr, flush=True)
        os._exit(1)
    # rattler's threads may still call into Python as it shuts down, and crash it.
    os._exit(0)
