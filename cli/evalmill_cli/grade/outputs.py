"""The files that `grade` writes: checked before any work, and written whole or not at all."""

import gzip
import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from evalmill.errors import InputError
from evalmill_cli.grade.request import GradeRequest
from evalmill_cli.grade.sweep_source import is_sweep_file


def check_outputs(request: GradeRequest, benchmark_files: Sequence[Path]) -> None:
    verdicts, out = request.verdicts, request.out
    for flag, path in (("--verdicts", verdicts), ("--out", out)):
        if path is None:
            continue
        try:
            _check_is_no_input(flag, path, request.samples, benchmark_files)
            _check_writable(flag, path)
        except OSError as error:
            raise InputError(
                f"{flag} {path} cannot be written: {error.strerror}. Choose another place."
            ) from None
    if out and out.exists():
        raise InputError(f"--out {out} already exists. Choose another name, or remove it first.")
    if verdicts and is_sweep_file(verdicts):
        raise InputError(f"--verdicts {verdicts} would replace a sweep file. Choose another name.")
    if verdicts and out and verdicts.resolve() == out.resolve():
        raise InputError(f"--verdicts and --out are both {out}. Give each its own file.")


def _check_is_no_input(flag: str, path: Path, samples: Path, benchmarks: Sequence[Path]) -> None:
    inputs = [each for each in (samples, *benchmarks) if each.is_file()]
    is_input = path.exists() and any(map(path.samefile, inputs))
    if is_input or (path.suffix == ".py" and path.resolve().is_relative_to(samples.resolve())):
        raise InputError(f"{flag} {path} is one of the inputs. Choose another name.")


def _check_writable(flag: str, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{flag} {path} is a folder. Give the name of a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{flag} {path} is read-only. Choose another name.")
    if _is_stream(path):
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"{flag} {path}: the folder {folder} does not exist. Create it first.")
    tempfile.TemporaryFile(dir=folder).close()


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and never replaced."""
    standard = str(path).startswith(("/dev/std", "/dev/fd/"))
    return standard or (path.exists() and not path.is_file())


def write_verdicts(path: Path, lines: Iterable[dict[str, object]]) -> None:
    texts = (json.dumps(line) + "\n" for line in lines)
    if _is_stream(path):
        with path.open("a", encoding="ascii") as stream:
            stream.writelines(texts)
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with draft.open("wb") as file:
            if path.suffix == ".gz":
                with gzip.GzipFile("", "wb", fileobj=file) as packed:
                    packed.writelines(map(str.encode, texts))
            else:
                file.writelines(map(str.encode, texts))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
