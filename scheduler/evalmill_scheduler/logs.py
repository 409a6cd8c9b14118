"""Logs as one JSON object a line, with the sweep and run that each line is about."""

import json
import logging
import re
import sys
import threading
from collections import Counter
from datetime import UTC, datetime
from typing import TextIO

_FIELDS = ("sweep", "run", "worker", "endpoint", "cause", "repeats")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]*@|(?<=password=)[^&\s]*")
_NUMBERS = re.compile(r"[0-9a-f]{8,}|[0-9]+")
_FOLD_SECONDS, _ALIKE_SHOWN, _MOST_KINDS = 60.0, 5, 10_000


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _CREDENTIALS.sub("", record.getMessage()),
            **{name: getattr(record, name) for name in _FIELDS if hasattr(record, name)},
        }
        if record.exc_info:
            line["traceback"] = _CREDENTIALS.sub("", self.formatException(record.exc_info))
        return json.dumps(line)


class FoldingHandler(logging.Handler):
    """Writes the first few of the lines that are alike in a minute, and then only the last.

    That one comes when the minute is over, and its `repeats` counts the lines that it stands for.
    """

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._lines = logging.StreamHandler(stream)
        self._lines.setFormatter(_JsonLines())
        self._began = 0.0
        self._counts = Counter[int]()
        self._latest: dict[int, logging.LogRecord] = {}
        self._timer: threading.Timer | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if not 0 <= record.created - self._began < _FOLD_SECONDS or len(self._counts) > _MOST_KINDS:
            self.flush()
            self._began = record.created
        try:
            kind = _kind_of(record)
        except Exception:
            self.handleError(record)
            return
        self._counts[kind] += 1
        if self._counts[kind] <= _ALIKE_SHOWN:
            self._lines.emit(record)
            return
        self._latest[kind] = record
        if self._timer is None:
            self._timer = threading.Timer(self._began + _FOLD_SECONDS - record.created, self.flush)
            self._timer.daemon = True
            self._timer.start()

    def flush(self) -> None:
        self.acquire()
        try:
            if self._timer:
                self._timer.cancel()
            for kind, record in sorted(self._latest.items(), key=lambda pair: pair[1].created):
                record.repeats = self._counts[kind] - _ALIKE_SHOWN
                self._lines.emit(record)
            self._counts, self._latest, self._timer = Counter(), {}, None
        finally:
            self.release()


def _kind_of(record: logging.LogRecord) -> int:
    """Lines are alike if they differ only in their run, or in numbers such as a request's id."""
    error = record.exc_info[1] if record.exc_info else None
    text = _NUMBERS.sub("", f"{record.getMessage()[:500]} {repr(error)[:500]}")
    about = (str(getattr(record, name, "")) for name in _FIELDS if name != "run")
    return hash((record.name, record.levelno, text, *about))


def log_to_stderr(level: str = "info") -> None:
    handler = FoldingHandler(sys.stderr)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("evalmill_scheduler", "evalmill_workers"):
        logging.getLogger(package).setLevel(level.upper())
