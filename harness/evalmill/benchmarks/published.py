"""The benchmarks that are downloaded from their makers: their options, files and local copies."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from evalmill.benchmarks import hub, subsets
from evalmill.benchmarks.in_language import in_language, name_in, only_python, split_language
from evalmill.benchmarks.index import read_file
from evalmill.benchmarks.problem import Benchmark
from evalmill.benchmarks.reading import Notify
from evalmill.benchmarks.shapes import (
    APPS,
    ASSERT_LIST,
    BIGCODEBENCH,
    HUMANEVALPACK,
    LIVECODEBENCH,
    MULTIPL_E,
    TEST_CODE,
)
from evalmill.benchmarks.shapes.fields import PackTask, Reading, Shape
from evalmill.benchmarks.store import TestStore
from evalmill.errors import InputError
from evalmill.languages import PYTHON, installed_languages
from evalmill.plugins.parts import checked_options

# It becomes part of a path in Hugging Face's cache.
Revision = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]

_NOT_ONLY_PYTHON = (LIVECODEBENCH, APPS, MULTIPL_E, HUMANEVALPACK)
_ONE_PART = "test-00000-of-00001.parquet"
_SPELLINGS = {"javascript": "js", "typescript": "ts", "rust": "rs", "bash": "sh"}
_MULTIPL_E_SIZES = {
    "bash": 158,
    "cpp": 161,
    "go": 154,
    "java": 158,
    "javascript": 161,
    "rust": 156,
    "typescript": 159,
}
_PACK_LANGUAGES = ("cpp", "go", "java", "javascript", PYTHON, "rust")


@dataclass(frozen=True)
class Plan:
    """What a benchmark's options come to. `size` is how many problems its files have.

    `narrow` picks those out of a copy that is all in one file, or whose files may be those
    of a larger set with which it `shares_names`. A local copy may have `other_names`.
    """

    repository: str
    files: tuple[str, ...]
    revision: str
    size: int
    narrow: Callable[[Benchmark], Benchmark] = lambda benchmark: benchmark
    finish: Callable[[Benchmark], Benchmark] = lambda benchmark: benchmark
    split: str = Reading.split
    shares_names: bool = False
    task: PackTask = Reading.task
    examples: bool = False
    other_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Published:
    title: str
    summary: str
    variable: str
    shape: Shape
    plan: Callable[..., Plan]

    @property
    def options(self) -> dict[str, Any]:
        return {
            name: each.default for name, each in inspect.signature(self.plan).parameters.items()
        }

    @property
    def needs_language(self) -> bool:
        return "language" in self.options

    def needs_download(self, options: Mapping[str, object] | None = None) -> bool:
        if self.needs_language and not (options and options.get("language")):
            return not os.environ.get(self.variable)
        plan = self._plan(options)
        here = (hub.cached(plan.repository, file, plan.revision) for file in plan.files)
        return not os.environ.get(self.variable) and not all(here)

    def load(
        self, name: str, options: Mapping[str, object] | None, store: TestStore, notify: Notify
    ) -> Benchmark:
        plan, (language, _) = self._plan(options), split_language(options)
        if language and language != PYTHON and self.shape not in _NOT_ONLY_PYTHON:
            raise only_python(name, language)
        paths, source = self._local(plan) or self._downloaded(plan, notify)
        reading = partial(Reading, store, plan.split, task=plan.task, examples=plan.examples)
        parts = [read_file(name, path, reading(), notify, True) for path in paths]
        for path, part in zip(paths, parts, strict=True):
            if part.shape != self.shape.name:
                raise InputError(
                    f"{path} is not {self.title}: its rows are read as {part.shape}. "
                    f"Point {self.variable} at the right file, or unset it."
                )
            if self.needs_language and part.language != language:
                raise InputError(
                    f"{path} is {self.title} in {part.language}, not in {language}. Point "
                    f"{self.variable} at a folder with a file for each language, or unset it."
                )
        problems = tuple(problem for part in parts for problem in part.problems)
        if len({problem.task_id for problem in problems}) < len(problems):
            raise InputError(f"The files of {self.title} repeat a problem. Fetch them again.")
        hashes = (f"{p.name} SHA-256 {part.origin}" for p, part in zip(paths, parts, strict=True))
        notes = tuple(note for part in parts for note in part.notes)
        origin = f"{source}: {', '.join(hashes)}"
        whole = replace(parts[0], problems=problems, notes=notes, origin=origin)
        if self._copy() in paths or (self._copy() and plan.shares_names):
            whole = plan.narrow(whole)
        if plan.size and len(whole.problems) != plan.size:
            short = f"This copy has {len(whole.problems):,} problems, where {self.title} has"
            whole = replace(whole, notes=(*notes, f"{short} {plan.size:,}."))
        if language and self.needs_language:
            whole = replace(whole, name=name_in(name, language))
        return in_language(plan.finish(whole), language)

    def _plan(self, options: Mapping[str, object] | None) -> Plan:
        subject = f"The benchmark {self.title}"
        language, others = split_language(options)
        options = {**others, "language": language} if self.needs_language else others
        return self.plan(**checked_options(self.plan, options, subject, 0) if options else {})

    def _copy(self) -> Path | None:
        given = os.environ.get(self.variable)
        return Path(os.path.expanduser(given)) if given else None  # noqa: PTH111

    def _local(self, plan: Plan) -> tuple[list[Path], str] | None:
        """One file, or a folder with the makers' files."""
        if (place := self._copy()) is None:
            return None
        in_folder = (_in_folder(place, file, plan.other_names) for file in plan.files)
        paths = list(in_folder) if place.is_dir() else [place]
        for path in paths:
            if not path.exists():
                raise InputError(
                    f"{self.variable} is {place}, but {path} does not exist. Point it at a copy "
                    f"of {self.title}, as one file or a folder, or unset it to download that."
                )
        return paths, "A local copy"

    def _downloaded(self, plan: Plan, notify: Notify) -> tuple[list[Path], str]:
        try:
            paths, commit = hub.download(plan.repository, plan.files, plan.revision, notify)
        except hub.HubError as error:
            raise InputError(
                f"Could not download {self.title}: {error}. Fetch {', '.join(plan.files)} from the "
                f"Hugging Face dataset {plan.repository} some other way, and set {self.variable} "
                "to the file or folder. HF_ENDPOINT names a mirror."
            ) from None
        return paths, f"The Hugging Face dataset {plan.repository} at {commit}"


def _in_folder(folder: Path, file: str, other_names: tuple[str, ...]) -> Path:
    names = (f"{name}{ending}" for name in (file, *other_names) for ending in ("", ".gz"))
    places = [folder / name for name in (*names, Path(file).name)]
    return next((path for path in places if path.exists()), places[0])


def _livecodebench(
    release: str = subsets.LATEST_RELEASE,
    start_date: date | None = None,
    end_date: date | None = None,
    revision: Revision = "main",
) -> Plan:
    def narrow(benchmark: Benchmark) -> Benchmark:
        whole = release == subsets.LATEST_RELEASE
        return benchmark if whole else subsets.of_release(benchmark, release)

    return Plan(
        "livecodebench/code_generation_lite",
        tuple(f"test{n if n > 1 else ''}.jsonl" for n in subsets.release_parts(release)),
        revision,
        subsets.release_size(release),
        narrow,
        lambda benchmark: subsets.within(benchmark, start_date, end_date),
    )


def _bigcodebench(
    split: Literal["complete", "instruct"] = "complete",
    subset: Literal["full", "hard"] = "full",
    revision: Revision = "main",
) -> Plan:
    files = ("data/v0.1.4-00000-of-00001.parquet",)
    if subset == "hard":
        hard = Plan("bigcode/bigcodebench-hard", files, revision, 148, subsets.hard, split=split)
        return replace(hard, shares_names=True)
    return Plan("bigcode/bigcodebench", files, revision, 1140, split=split)


def _humaneval(revision: Revision = "main") -> Plan:
    def with_their_limit(benchmark: Benchmark) -> Benchmark:
        limit = {"authors": {"seconds": 3}}
        problems = (replace(each, options={**each.options, **limit}) for each in benchmark.problems)
        return replace(benchmark, problems=tuple(problems))

    files = ("openai_humaneval/test-00000-of-00001.parquet",)
    return Plan("openai/openai_humaneval", files, revision, 164, finish=with_their_limit)


def _mbpp(
    split: Literal["test", "validation", "train", "prompt"] = "test", revision: Revision = "main"
) -> Plan:
    return Plan(
        "google-research-datasets/mbpp",
        (f"full/{split}-00000-of-00001.parquet",),
        revision,
        len(subsets.MBPP_SPLITS[split]),
        lambda benchmark: subsets.of_mbpp_split(benchmark, split),
    )


def _apps(split: Literal["test", "train"] = "test", revision: Revision = "main") -> Plan:
    # Some of the training problems have no tests, and are left out.
    return Plan("codeparrot/apps", (f"{split}.jsonl",), revision, 5000 if split == "test" else 0)


def _multipl_e(
    language: str | None = None,
    subset: Literal["humaneval", "mbpp"] = "humaneval",
    revision: Revision = "main",
) -> Plan:
    if language == PYTHON:
        raise InputError(f"MultiPL-E has no python. For that, use its source, {subset}.")
    language = _one_of("MultiPL-E", language, installed_languages()[1:])
    stem = f"{subset}-{_SPELLINGS.get(language, language)}"
    size = _MULTIPL_E_SIZES.get(language, 0) if subset == "humaneval" else 0
    others = (f"{stem}.jsonl", f"{stem}.parquet", f"{stem}-reworded.jsonl")
    return Plan("nuprl/MultiPL-E", (f"{stem}/{_ONE_PART}",), revision, size, other_names=others)


def _humanevalpack(
    language: str | None = None,
    task: PackTask = "synthesize",
    examples: bool = False,
    revision: Revision = "main",
) -> Plan:
    language = _one_of("HumanEvalPack", language, _PACK_LANGUAGES)
    stem = "js" if language == "javascript" else language
    others = (f"{stem}.jsonl", f"{stem}.parquet", f"data/{stem}/data/humanevalpack.jsonl")
    plan = Plan("bigcode/humanevalpack", (f"{stem}/{_ONE_PART}",), revision, 164)
    return replace(plan, task=task, examples=examples, other_names=others)


def _one_of(title: str, language: str | None, choices: Sequence[str]) -> str:
    if language is None or language not in choices:
        fault = f"has no {language}" if language else "needs a language"
        raise InputError(
            f"{title} {fault}. Choose from {', '.join(choices)}: give --language cpp, or in a "
            'sweep language = ["cpp", "rust"].'
        )
    return language


PUBLISHED = {
    "livecodebench": Published(
        "LiveCodeBench",
        "1,055 dated contest problems, with public and private tests",
        "LIVECODEBENCH_OVERRIDE_PATH",
        LIVECODEBENCH,
        _livecodebench,
    ),
    "bigcodebench": Published(
        "BigCodeBench",
        "1,140 tasks that call libraries, with hidden unittest suites",
        "BIGCODEBENCH_OVERRIDE_PATH",
        BIGCODEBENCH,
        _bigcodebench,
    ),
    "humaneval": Published(
        "HumanEval",
        "OpenAI's original 164 problems, with hidden tests only",
        "OPENAI_HUMANEVAL_OVERRIDE_PATH",
        TEST_CODE,
        _humaneval,
    ),
    "mbpp": Published(
        "MBPP",
        "Google's original 500 test problems, whose asserts are in the prompt",
        "GOOGLE_MBPP_OVERRIDE_PATH",
        ASSERT_LIST,
        _mbpp,
    ),
    "apps": Published("APPS", "5,000 contest problems", "APPS_OVERRIDE_PATH", APPS, _apps),
    "multipl-e": Published(
        "MultiPL-E",
        "HumanEval and MBPP translated into other languages, with hidden tests only",
        "MULTIPL_E_OVERRIDE_PATH",
        MULTIPL_E,
        _multipl_e,
    ),
    "humanevalpack": Published(
        "HumanEvalPack",
        "HumanEval's 164 problems in six languages, to write or to fix",
        "HUMANEVALPACK_OVERRIDE_PATH",
        HUMANEVALPACK,
        _humanevalpack,
    ),
}
