"""A page's style, body and script as HTML, under a policy that lets nothing else run."""

import base64
import hashlib
import html
from dataclasses import dataclass
from importlib.resources import files

from evalmill.wording import plain

# They draw a report. A script after them defines `loadRun`, and calls `showReport`.
REPORT_SCRIPTS = (
    *("elements.js", "theme.js", "plots.js", "diff.js", "trace.js"),
    *("charts.js", "grid.js", "cell.js"),
    *("curves.js", "changes.js", "matrix.js", "answers.js", "problems.js", "overview.js"),
    *("methods.js", "page.js"),
)
REPORT_STYLES = ("page.css", "overview.css", "methods.css")
CLOSING = "</body>\n</html>\n"


def assets(*names: str, package: str = "evalmill.report.page") -> str:
    folder = files(package) / "assets"
    return "".join((folder / name).read_text(encoding="utf-8") for name in names)


@dataclass(frozen=True)
class Markup:
    """`connects` is where the script may send requests, as a policy spells it."""

    body: str
    style: str
    script: str
    connects: str = "'none'"

    @property
    def policy(self) -> str:
        """Should a model's text ever become markup, it could still run and fetch nothing."""
        return (
            f"default-src 'none'; script-src {_hashed(self._strict_script)}; "
            f"style-src {_hashed(self.style)}; connect-src {self.connects}; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        )

    def opening(self, title: str) -> str:
        """The page up to `CLOSING`."""
        return (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{self.policy}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{html.escape(plain(title))} · evalmill</title>\n"
            f'<link rel="icon" href="data:,">\n<style>{self.style}</style>\n</head>\n'
            f"<body>\n{self.body}<script>{self._strict_script}</script>\n"
        )

    @property
    def _strict_script(self) -> str:
        return f'"use strict";\n{self.script}'


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
