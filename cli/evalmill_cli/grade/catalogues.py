"""Opening a benchmark for a command."""

import os
from dataclasses import replace
from pathlib import Path

from evalmill.benchmarks.catalogue import Catalogue, open_catalogue
from evalmill.benchmarks.loading import Options, installed_name, is_published
from evalmill.benchmarks.published import PUBLISHED
from evalmill_cli.terminal import say, warn


def open_aloud(name_or_path: str, options: Options) -> Catalogue:
    """Shows a download's progress, and gives the benchmark's warnings before any long work."""
    catalogue = open_catalogue(name_or_path, options=options, notify=say)
    for note in catalogue.notes:
        warn(note)
    name = installed_name(name_or_path) or ""
    if is_published(name) and (copy := os.environ.get(PUBLISHED[name].variable)):
        # So that no output is written over it.
        return replace(catalogue, path=Path(copy).expanduser())
    return catalogue
