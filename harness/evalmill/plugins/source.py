"""The digest of a plugin's code, read from the disk without importing it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

# Code, and the usual endings of prompts that are kept beside it.
_ENDINGS = {".py", ".so", ".pyd", ".txt", ".j2", ".jinja", ".prompt"}
_INSTALLED = {"site-packages", "dist-packages"}
_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def source_digest(first: Path) -> str | None:
    """That of a whole package, or of a lone module. None if it has no files, as in an archive.

    Outside site-packages, the modules beside it that it imports count too. No path does, so two
    machines with the same code agree.
    """
    root, seen, pending = first.parent, {first}, [first]
    files: dict[str, bytes] = {}
    while pending:
        for file in _files_of(pending.pop()):
            with suppress(OSError):
                text = file.read_bytes().replace(b"\r\n", b"\n")
                files[file.relative_to(root).as_posix()] = hashlib.sha256(text).digest()
                if file.suffix == ".py" and root.name not in _INSTALLED:
                    pending += (beside := set(_imported_from(root, text)) - seen)
                    seen |= beside
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16] if files else None


def package_of(module: str) -> Path | None:
    """Its outermost package's folder, or its own file. A namespace is shared, and so skipped."""
    top, *inner = module.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec and spec.origin is None:
        return _inside(list(spec.submodule_search_locations or ()), inner)
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)


def _inside(namespace: Sequence[str], steps: Sequence[str]) -> Path | None:
    for folder in map(Path, namespace):
        for step in steps:
            if (found := _module_in(folder, step)) is not None:
                return found
            folder /= step
    return None


def _module_in(folder: Path, name: str) -> Path | None:
    places = ((folder / name / "__init__.py", folder / name), (folder / f"{name}.py",) * 2)
    return next((place for sign, place in places if sign.is_file()), None)


def _files_of(package: Path) -> list[Path]:
    if not package.is_dir():
        return [package]
    files = (file for file in package.rglob("*") if file.suffix in _ENDINGS)
    # An editor's copies, such as .ipynb_checkpoints, come and go.
    return [f for f in files if not any(p.startswith(".") for p in f.relative_to(package).parts)]


def _imported_from(root: Path, text: bytes) -> Iterator[Path]:
    for found in _IMPORT.finditer(text):
        for name in re.findall(rb"(?:^|,)\s*(\w+)", found[1] or found[2]):
            if name != b"evalmill" and (place := _module_in(root, name.decode())):
                yield place
