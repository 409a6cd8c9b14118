"""The option `language`, which any benchmark takes. Only stdio tests suit every language."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evalmill.benchmarks import wording
from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.errors import InputError
from evalmill.languages import PYTHON, known_name, language_name

_OF_PYTHON = ("prelude", "star_imports", "preload", "faked_streams", "one_file")


def split_language(options: Mapping[str, object] | None) -> tuple[str | None, dict[str, object]]:
    """The language that the options ask for, and the others."""
    others = dict(options or {})
    if (given := others.pop("language", None)) is None:
        return None, others
    if not isinstance(given, str):
        raise InputError('`language` takes one name here, such as "cpp".')
    try:
        return language_name(given), others
    except InputError as error:
        raise InputError(f"{error} Any other needs a package that adds it.") from None


def language_in(environment: str) -> str:
    """That of the programs which run there."""
    return environment if known_name(environment) == environment else PYTHON


def name_in(name: str, language: str) -> str:
    """Its languages may share task ids, so each is a benchmark with a name of its own."""
    return f"{name} {language}"


def in_language(benchmark: Benchmark, language: str | None) -> Benchmark:
    if language is None or language == benchmark.language:
        return benchmark
    if benchmark.language != PYTHON:
        raise InputError(
            f"{benchmark.name} is in {benchmark.language}, not in {language}. Give a file in "
            f"{language}, or leave the language out."
        )
    problems = tuple(_asked_in(language, p) for p in benchmark.problems if p.kind == "stdio")
    if not problems:
        raise only_python(benchmark.name, language)
    name, notes = name_in(benchmark.name, language), benchmark.notes
    if left := len(benchmark.problems) - len(problems):
        notes += (
            f"{name} leaves out {left:,} of the {len(benchmark.problems):,} problems, whose tests "
            "call Python code. Its score is of the others, which read standard input.",
        )
    return replace(benchmark, name=name, problems=problems, environment=language, notes=notes)


def only_python(name: str, language: str) -> InputError:
    return InputError(
        f"{name} cannot be run in {language}, since its tests call Python code. Use multipl-e, "
        "humanevalpack or a benchmark whose programs read standard input. In a sweep with several "
        'benchmarks, give each its own: { name = "multipl-e", language = "cpp" }.'
    )


def in_its_own(benchmark: Benchmark) -> Benchmark:
    """A plugin's problems need only name their language."""
    if len(languages := sorted({each.language for each in benchmark.problems})) > 1:
        raise InputError(
            f"The benchmark {benchmark.name!r} has problems in {' and '.join(languages)}. Its "
            "package must give one language at a time."
        )
    if benchmark.language == PYTHON or known_name(benchmark.language) != benchmark.language:
        return benchmark
    problems = tuple(replace(p, asking={**_asking(p), **p.asking}) for p in benchmark.problems)
    return replace(benchmark, problems=problems, environment=benchmark.language)


def _asking(problem: Problem) -> dict[str, Any]:
    if problem.kind == "stdio":
        return wording.of_a_script(problem.language)
    if problem.options.get("prose"):
        return wording.of_words(problem.language)
    return wording.of_a_start(problem.language, problem.prompt)


def _asked_in(language: str, problem: Problem) -> Problem:
    options, asking = _portable(problem.options), wording.of_a_script(language)
    return replace(problem, language=language, reference="", options=options, asking=asking)


def _portable(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _portable(value) if key in ("authors", "fair") else value
        for key, value in options.items()
        if key not in _OF_PYTHON
    }
