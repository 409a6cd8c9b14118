"""The command line without a new interpreter, for commands that only read and write files."""

import io
import json
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from evalmill_cli.main import main


def evalmill(*arguments, status=0):
    """Checks how it ended. `words` is its output without the wrapping and padding."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    argv = ["evalmill", *map(str, arguments)]
    with (
        patch.multiple(sys, argv=argv, stdout=out, stderr=err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    stdout, stderr = (stream.buffer.getvalue().decode() for stream in (out, err))
    assert ended.value.code == status, stderr
    return SimpleNamespace(stdout=stdout, stderr=stderr, words=" ".join(stdout.split()))


def report_json(path, *arguments):
    return json.loads(evalmill("report", path, "--json", *arguments).stdout)
