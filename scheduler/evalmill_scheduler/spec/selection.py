"""The benchmarks that a sweep names, and the problems that it picks from each."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalmill.benchmarks import load_benchmark, parse_benchmark
from evalmill.benchmarks.in_language import in_language, language_in, split_language
from evalmill.benchmarks.loading import installed_benchmarks, installed_name, is_published
from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.benchmarks.store import TestStore
from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill.testkinds import kind_and_language
from evalmill.wording import did_you_mean, nearest, quote
from evalmill_scheduler.spec.limits import MAX_UPLOAD_BYTES
from evalmill_scheduler.spec.schema import BenchmarkTable

# So that no file in the scheduler's own folder can stand in for a name.
_NO_FOLDER = Path(os.devnull)


def check_upload_size(uploads: Mapping[str, str]) -> None:
    if sum(len(text.encode(errors="replace")) for text in uploads.values()) > MAX_UPLOAD_BYTES:
        raise InputError(
            f"the benchmark files are larger than {MAX_UPLOAD_BYTES // 2**20} MiB together. "
            "Send the large ones to /v1/files."
        )


def is_reserved(name: str) -> bool:
    """No file goes by it. The published names came later than users' files, and yield to them."""
    return name in installed_benchmarks() and not is_published(name)


def load_benchmarks(
    tables: Sequence[BenchmarkTable],
    uploads: Mapping[str, str | Path],
    store: TestStore | None,
    notify: Callable[[str], None] | None,
) -> list[Benchmark]:
    """A name is an upload or an installed benchmark. It is never opened as a path."""
    check_upload_size({name: text for name, text in uploads.items() if isinstance(text, str)})
    names = _names(tables, uploads)
    # A file goes by its stem, wherever it is kept, unless that would confuse it with another.
    stems = [_stem(name) for name in set(names.values())]
    benchmarks: dict[str, Benchmark] = {}
    # A file is read once, however many languages it is asked in.
    files: dict[str, Benchmark] = {}
    for table in tables:
        name, options = names[table.name], table.options
        if table.name not in uploads:
            benchmark = load_benchmark(
                name, relative_to=_NO_FOLDER, options=options, store=store, notify=notify
            )
        else:
            language, others = split_language(options)
            if (key := content_hash(name, others)) not in files:
                files[key] = _load_file(name, uploads[name], others, store, notify)
            clear = (stem := _stem(name)) and not is_reserved(stem) and stems.count(stem) == 1
            benchmark = in_language(replace(files[key], name=stem if clear else name), language)
        for problem in benchmark.problems:
            kind_and_language(problem)
        environment = table.environment or benchmark.environment
        if language_in(environment) != benchmark.language:
            raise InputError(
                f"{benchmark.name} is in {benchmark.language}, which does not run in the "
                f"environment {environment}. Remove environment. For another language, set "
                "language."
            )
        identity = content_hash(name, options, environment, table.grading.model_dump())
        if identity in benchmarks:
            raise InputError(f"benchmark has {quote(name)} twice. Remove one.")
        benchmarks[identity] = replace(benchmark, environment=environment)
    return list(benchmarks.values())


def _names(tables: Sequence[BenchmarkTable], uploads: Collection[str]) -> dict[str, str]:
    """Each name as it is written, and as it is installed or uploaded."""
    for name in uploads:
        if is_reserved(name):
            raise InputError(
                f"the upload {quote(name)} has an installed benchmark's name. Rename it."
            )
        if all(table.name != name for table in tables):
            raise InputError(f"the sweep does not use the upload {quote(name)}. Leave it out.")
    names = {}
    for name in (table.name for table in tables):
        if not (found := name if name in uploads else installed_name(name, _NO_FOLDER)):
            installed = installed_benchmarks()
            raise InputError(
                f"unknown benchmark {quote(name)}.{did_you_mean(name, installed)} Use "
                f"{', '.join(installed)}, or the path of a file, which the client uploads."
            )
        names[name] = found
    return names


def _load_file(
    name: str,
    upload: str | Path,
    options: Mapping[str, object],
    store: TestStore | None,
    notify: Callable[[str], None] | None,
) -> Benchmark:
    """An error has the sweep's name for the file, not the place where it is kept."""
    if isinstance(upload, str):
        return parse_benchmark(name, upload, options=options, store=store)
    place = str(upload.absolute())
    try:
        return load_benchmark(place, options=options, store=store, notify=notify)
    except InputError as error:
        raise InputError(str(error).replace(place, name)) from None


def _stem(name: str) -> str:
    return re.sub(r"(\.jsonl?|\.parquet)?(\.gz)?$", "", name.rpartition("/")[2])


def select_problems(
    benchmarks: Sequence[Benchmark], limit: int | None, task_ids: Sequence[str] | None
) -> list[tuple[Problem, ...]]:
    """Each benchmark's selection, in the benchmark's own order."""
    if task_ids is None:
        return [benchmark.problems[:limit] for benchmark in benchmarks]
    known = {p.task_id: None for benchmark in benchmarks for p in benchmark.problems}
    for task_id in task_ids:
        if task_id not in known:
            raise InputError(_no_such_problem(task_id, benchmarks, list(known)))
    wanted = set(task_ids)
    selections = []
    for benchmark in benchmarks:
        selections.append(tuple(p for p in benchmark.problems if p.task_id in wanted))
        if not selections[-1]:
            raise InputError(
                f"problems names nothing in {benchmark.name}. Add one of its problems, such as "
                f"{quote(benchmark.problems[0].task_id)}, or remove it from benchmark."
            )
    return selections


def _no_such_problem(task_id: str, benchmarks: Sequence[Benchmark], known: list[str]) -> str:
    number = re.split(r"[/_ -]", task_id.strip())[-1]
    same_number = [other for other in known if other.rpartition("/")[2] == number]
    # Comparing takes a while for each id, and a benchmark can have very many.
    right = nearest(task_id, same_number, cutoff=0) or nearest(task_id, known[:10_000])
    ranges = "; ".join(
        f"{b.name} goes from {quote(b.problems[0].task_id)} to {quote(b.problems[-1].task_id)}"
        for b in benchmarks[:5]
    )
    fix = f"Did you mean {quote(right)}?" if right else "Correct it or remove it."
    return f"problems has {quote(task_id)}, and there is no such problem: {ranges}. {fix}"
