"""Which of the modules that programs could not import are packages, and not made up."""

import sys
from collections import Counter

from evalmill.sweepfile.signs import Sign

_WELL_KNOWN = frozenset(
    """
    Crypto PIL aiohttp atcoder bitarray bs4 cryptography cv2 dateutil django faker fastapi flask
    gmpy2 httpx hypothesis jax jinja2 keras lxml matplotlib more_itertools mpmath networkx nltk
    numba numpy openpyxl ortools pandas plotly polars psutil pyarrow pydantic pytest pytz regex
    requests scipy seaborn shapely skimage sklearn sortedcontainers sqlalchemy statsmodels sympy
    tensorflow torch tqdm transformers typing_extensions yaml z3
    """.split()  # noqa: SIM905
)
# What models call the file that they imagine their code in, and the modules of Python 2.
_NO_PACKAGES = frozenset(
    """
    app helper helpers lib main module program script solution solutions src task tests util utils
    ConfigParser Queue StringIO Tkinter cPickle cStringIO sets thread urllib2 urlparse
    """.split()  # noqa: SIM905
)
_PLACEHOLDERS = ("your", "my_", "mymodule", "some_")
_MOST_NAMES = 200


class Packages:
    """A name that is not well known counts once programs for two problems have imported it."""

    def __init__(self, problems: int) -> None:
        self._enough = min(problems, 2)
        self._replies: Counter[str] = Counter()
        self._problems: dict[str, set[str]] = {}

    def add(self, problem: str, sign: Sign) -> None:
        name = sign.detail
        if name not in _WELL_KNOWN:
            full = len(self._problems) >= _MOST_NAMES and name not in self._problems
            if full or sign.name != "own_import" or _is_no_package(name):
                return
            if len(problems := self._problems.setdefault(name, set())) < self._enough:
                problems.add(problem)
        self._replies[name] += 1

    def lacking(self) -> dict[str, int]:
        """The replies that failed on each, commonest first."""
        ranked = sorted(self._replies.items(), key=lambda each: (-each[1], each[0]))
        return {
            name: replies
            for name, replies in ranked
            if name in _WELL_KNOWN or len(self._problems[name]) == self._enough
        }


def _is_no_package(name: str) -> bool:
    return name in _NO_PACKAGES or name in sys.stdlib_module_names or name.startswith(_PLACEHOLDERS)
