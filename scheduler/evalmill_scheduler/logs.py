"""Logs as one JSON object a line, with the sweep and run that each line is about."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

_FIELDS = ("sweep", "run", "worker", "endpoint", "cause")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]*@|(?<=password=)[^&\s]*")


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


def log_to_stderr(level: str = "info") -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("evalmill_scheduler", "evalmill_workers"):
        logging.getLogger(package).setLevel(level.upper())
