"""Which problem of which benchmark a sample answers."""

import difflib
from collections.abc import Callable, Sequence

from evalmill.benchmarks.catalogue import Catalogue, open_catalogue
from evalmill.benchmarks.loading import installed_name
from evalmill.errors import InputError

_BY_PREFIX = {
    "humaneval": "humaneval+",
    "mbpp": "mbpp+",
    "starter": "starter",
    "bigcodebench": "bigcodebench",
}

Match = tuple[Catalogue, str]


class Matcher:
    """A lookup of samples' problems. With no benchmark named, HumanEval/0 names its own."""

    def __init__(
        self, benchmarks: Sequence[str], opener: Callable[[str], Catalogue] = open_catalogue
    ) -> None:
        self._open = opener
        self.catalogues: list[Catalogue] = []
        self._unopened = {} if benchmarks else dict(_BY_PREFIX)
        self._named = bool(benchmarks)
        self._exact: dict[str, Match] = {}
        self._loose: dict[str, Match | None] = {}
        for benchmark in dict.fromkeys(installed_name(each) or each for each in benchmarks):
            self._add(opener(benchmark))

    def match(self, task_id: str) -> Match | None:
        """Also takes HumanEval_0, as folders spell it, and a bare number, if just one fits."""
        loose = _loosely(task_id)
        if benchmark := self._unopened.pop(loose.partition("/")[0], None):
            self._add(self._open(benchmark))
        return self._exact.get(task_id) or self._loose.get(loose)

    def unknown(self, task_id: str, place: str) -> InputError:
        start = f"The {place}: "
        if not self.catalogues:
            return InputError(
                f"{start}the task_id {task_id!r} does not tell its benchmark. "
                "Name it with --benchmark; `evalmill benchmarks` lists them."
            )
        names = [catalogue.name for catalogue in self.catalogues]
        home = _BY_PREFIX.get(_loosely(task_id).partition("/")[0])
        if home and home not in names and home.removesuffix("+") not in names:
            hint = f"It looks like one of {home}: add --benchmark {home}"
        else:
            near = difflib.get_close_matches(task_id, self._exact, n=1, cutoff=0)
            hint = f"The nearest is {near[0]!r}: correct the id or the benchmark's options"
        return InputError(
            f"{start}{' and '.join(names)} {'has' if len(names) == 1 else 'have'} no problem "
            f"{task_id!r}. {hint}, or leave such samples out with --skip-unknown."
        )

    def _add(self, catalogue: Catalogue) -> None:
        self.catalogues.append(catalogue)
        for task_id in catalogue.problems:
            if task_id in self._exact:
                raise InputError(
                    f"Both {self._exact[task_id][0].name} and {catalogue.name} have a problem "
                    f"{task_id!r}. Grade against one of them at a time."
                )
            match = self._exact[task_id] = (catalogue, task_id)
            loose = _loosely(task_id)
            number = loose.rpartition("/")[2]
            spellings = {loose}
            if self._named and number.isdigit():
                spellings |= {number, _loosely(f"{catalogue.name}/{number}")}
            for spelling in spellings:
                self._loose[spelling] = None if spelling in self._loose else match


def _loosely(task_id: str) -> str:
    return task_id.casefold().replace("_", "/")
