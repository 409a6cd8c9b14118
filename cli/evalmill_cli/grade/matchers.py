"""Which benchmark a sample is graded against, in which language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalmill.benchmarks.catalogue import Catalogue
from evalmill.benchmarks.in_language import in_language
from evalmill.benchmarks.loading import installed_name, needs_language
from evalmill.benchmarks.matching import Matcher
from evalmill.errors import InputError
from evalmill.languages import PYTHON, known_name, language_name
from evalmill_cli.formats.answers import Answer
from evalmill_cli.grade.catalogues import open_aloud

_OF_MULTIPL_E = re.compile(r"(HumanEval|mbpp)_\d+_[A-Za-z_]")
_OF_HUMANEVALPACK = re.compile(r"(CPP|Go|Java|JavaScript|Python|Rust)/\d+$")


class Matchers:
    """A matcher for each language, since one id may be a problem in several."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = dict(options)
        given = options.get("language")
        self.wanted = known_name(given) or given if given else None
        if self.wanted:
            self._options["language"] = self.wanted
        self._names: Sequence[str] = ()
        self._implied: Mapping[str, str] = {}
        self._opened: dict[str, tuple[Catalogue, dict[str, str]]] = {}
        self._matchers: dict[tuple[str, ...], Matcher] = {}

    def use(self, names: Sequence[str], implied: Mapping[str, str]) -> None:
        """With no `names` the ids must tell. `implied` are options that the file's name gave."""
        self._names, self._implied = names, implied

    def open(self, name: str, implied: Mapping[str, str] | None = None) -> Catalogue:
        is_file = installed_name(name) is None
        options = {**(implied or {}), **self._options}
        if not (self.wanted or needs_language(name)) and options.get("language") == PYTHON:
            del options["language"]
        key = repr((name, sorted(options.items())))
        if key not in self._opened:
            if is_file and "language" in options and not self.wanted:
                # A file is read once, however many languages it is asked in.
                others = {key: value for key, value in options.items() if key != "language"}
                source = self.open(name, others)
                converted = Catalogue.of(in_language(source.whole(), options["language"]))
                self._opened[key] = replace(converted, path=source.path), options
            else:
                self._opened[key] = open_aloud(name, options), options
        return self._opened[key][0]

    def options_of(self, catalogue: Catalogue) -> dict[str, str]:
        return next(options for each, options in self._opened.values() if each is catalogue)

    @property
    def catalogues(self) -> list[Catalogue]:
        return [catalogue for catalogue, _ in self._opened.values()]

    def language_of(self, answer: Answer) -> str:
        """As the sample says it, or "". Any word but a language's may mean that of the prompt."""
        if answer.language and (name := known_name(answer.language)):
            return name
        if answer.language and _OF_MULTIPL_E.match(answer.task_id):
            return answer.language
        by_id = _OF_HUMANEVALPACK.match(answer.task_id)
        tells = not self._names or "humanevalpack" in map(installed_name, self._names)
        return known_name(by_id[1]) or "" if by_id and tells else ""

    def of(self, answer: Answer, language: str) -> Matcher:
        names, implied = self._names, dict(self._implied)
        if not names and (found := _OF_MULTIPL_E.match(answer.task_id)):
            names, implied = ["multipl-e"], {"subset": "mbpp"} if found[1] == "mbpp" else {}
        elif not names and _OF_HUMANEVALPACK.match(answer.task_id):
            names = ["humanevalpack"]
        key = (language, *names, *implied.values())
        if key not in self._matchers:
            if language:
                names = self._in(_installed(language, answer), names, answer)
                implied["language"] = language
            self._matchers[key] = Matcher(names, lambda name: self.open(name, implied))
        return self._matchers[key]

    def _in(self, language: str, names: Sequence[str], answer: Answer) -> Sequence[str]:
        """Those that can be in the language. A file in Python may have stdio tests."""
        if self.wanted or not names:
            return names
        files = {n: self.open(n, self._implied).language for n in names if not installed_name(n)}
        fitting = language if language in files.values() else PYTHON
        if usable := [name for name in names if files.get(name, fitting) == fitting]:
            return usable
        other = next(iter(files.values()))
        raise InputError(
            f"The {answer.place}: it is in {language}, and no benchmark given is. Add one with "
            f"--benchmark, or grade only the samples in {other} with --language {other}."
        )


def _installed(language: str, answer: Answer) -> str:
    try:
        return language_name(language)
    except InputError as error:
        raise InputError(
            f"The {answer.place}: {error} Install a package that adds it, or pick the samples of "
            "another with --language."
        ) from None
