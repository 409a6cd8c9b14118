"""What we take from the evalplus package: where its datasets are, and MBPP's input types."""

import builtins
import functools
import gzip
import os
import zlib
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from evalmill.errors import InputError
from evalmill.files.room import DiskFull
from evalmill.files.writing import whole_file

_DOWNLOAD_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Dataset:
    title: str
    release: str
    module: str
    variable: str

    def path(self) -> Path:
        """The override if there is one, else EvalPlus's cached copy, downloaded on first use."""
        if override := os.environ.get(self.variable):
            path = Path(override).expanduser()
            if not path.exists():
                raise InputError(
                    f"{self.variable} is {override}, which does not exist. Point it at "
                    f"{self.release}.jsonl.gz, or unset it to download {self.title}."
                )
            return path
        url, cached = self._url_and_cache()
        if not cached.exists():
            self._download(url, cached)
        return cached

    def needs_download(self) -> bool:
        return not os.environ.get(self.variable) and not self._url_and_cache()[1].exists()

    def _url_and_cache(self) -> tuple[str, Path]:
        version = getattr(_module(self.module), f"{self.module.upper()}_PLUS_VERSION")
        url, cached = _module("utils").get_dataset_metadata(self.release, version, mini=False)
        return url, Path(cached)

    def _download(self, url: str, target: Path) -> None:
        """EvalPlus's own download has no timeout, prints on stdout, and can leave half a file."""
        from evalmill.files.fetching import fetch

        try:
            status, packed = fetch(url, silence=_DOWNLOAD_TIMEOUT_SECONDS, public=True)
            if status != 200:
                raise ConnectionError(f"the server answered {status}")
            target.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(target) as draft:
                draft.write_bytes(gzip.decompress(packed))
        except DiskFull as error:
            raise DiskFull(target, error, "Make room there, and try again.") from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"Could not download {self.title} ({error}). "
                f"Fetch {url} some other way and set {self.variable} to its path, or use the "
                'benchmark "starter", which needs no download.'
            ) from None


HUMANEVAL = Dataset("HumanEval+", "HumanEvalPlus", "humaneval", "HUMANEVAL_OVERRIDE_PATH")
MBPP = Dataset("MBPP+", "MbppPlus", "mbpp", "MBPP_OVERRIDE_PATH")


def with_mbpp_types(task_id: str, inputs: list[list[Any]]) -> list[Any]:
    """The inputs with their tuples, sets and complex numbers back; the same list if none."""
    typed: list[Any] = _module("mbpp").mbpp_deserialize_inputs(task_id, inputs)
    return typed


@functools.cache
def _module(name: str) -> ModuleType:
    """A private copy of `evalplus.data.<name>`.

    A plain import would run `evalplus/data/__init__.py`, which spends seconds importing Hugging
    Face's `datasets` for a benchmark that we do not use.
    """
    package = find_spec("evalplus")
    if package is None or package.origin is None:
        raise InputError("The evalplus package is missing. Run: pip install evalplus==0.3.1")
    module = ModuleType(f"evalplus.data.{name}")
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    path = Path(package.origin).parent / "data" / f"{name}.py"
    SourceFileLoader(module.__name__, str(path)).exec_module(module)
    return module


def _import(name: str, *arguments: Any) -> ModuleType:
    if name.startswith("evalplus.data."):
        return _module(name.removeprefix("evalplus.data."))
    return __import__(name, *arguments)
