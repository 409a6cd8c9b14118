"""Files of a dataset on Hugging Face, in the cache that its own tools use."""

import os
from collections.abc import Sequence
from pathlib import Path

from evalmill.benchmarks.reading import Notify
from evalmill.files.room import DiskFull, lacks_room


class HubError(Exception):
    """Holds the cause, without any address or token."""


def cached(repository: str, file: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, file, _cache(), revision, "dataset")
    return Path(found) if isinstance(found, str) else None


def download(
    repository: str, files: Sequence[str], revision: str, notify: Notify
) -> tuple[list[Path], str]:
    """The files, all of one commit, and that commit. What is here already asks no server."""
    paths = []
    for file in files:
        if (path := cached(repository, file, revision)) is None:
            notify(f"Downloading {file} from the dataset {repository}.")
            path = _fetch(repository, file, revision)
        revision = path.parents[file.count("/")].name
        paths.append(path)
    return paths, revision


def _cache() -> str | None:
    return os.environ.get("HF_HUB_CACHE") or None


def _fetch(repository: str, file: str, revision: str) -> Path:
    from huggingface_hub import constants, hf_hub_download

    try:
        path = hf_hub_download(
            repository,
            file,
            repo_type="dataset",
            revision=revision,
            cache_dir=_cache(),
            endpoint=os.environ.get("HF_ENDPOINT") or None,
        )
    except Exception as error:  # Its HTTP library, and so its errors, differ between versions.
        if isinstance(error, OSError) and lacks_room(error):
            fix = "Make room there, or set HF_HUB_CACHE to another folder."
            raise DiskFull(f"{file} in {_cache() or constants.HF_HUB_CACHE}", error, fix) from None
        raise HubError(_cause(error)) from None
    return Path(path)


def _cause(error: BaseException) -> str:
    for each in (error, error.__cause__):
        if status := getattr(getattr(each, "response", None), "status_code", None):
            return f"the server answered {status}"
    return getattr(error, "strerror", None) or "the server cannot be reached, or broke off"
