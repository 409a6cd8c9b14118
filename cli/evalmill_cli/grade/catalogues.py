"""Opening a benchmark for a command."""

from evalmill.benchmarks.catalogue import Catalogue, open_catalogue
from evalmill.benchmarks.loading import Options
from evalmill_cli.terminal import say, warn


def open_aloud(name_or_path: str, options: Options) -> Catalogue:
    """Shows a download's progress, and gives the benchmark's warnings before any long work."""
    catalogue = open_catalogue(name_or_path, options=options, notify=say)
    for note in catalogue.notes:
        warn(note)
    return catalogue
