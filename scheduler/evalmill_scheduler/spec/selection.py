"""The benchmarks that a sweep names, and the problems that it picks from each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalmill.benchmarks import load_benchmark, parse_benchmark
from evalmill.benchmarks.loading import installed_benchmarks
from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill.testkinds import kind_and_language
from evalmill.wording import did_you_mean, nearest, quote
from evalmill_scheduler.spec.limits import MAX_UPLOAD_BYTES
from evalmill_scheduler.spec.schema import BenchmarkTable


def check_upload_size(uploads: Mapping[str, str]) -> None:
    if sum(len(text.encode(errors="replace")) for text in uploads.values()) > MAX_UPLOAD_BYTES:
        raise InputError(
            f"the benchmark files are larger than {MAX_UPLOAD_BYTES // 2**20} MiB together. "
            "Split them over several sweeps."
        )


def load_benchmarks(
    tables: Sequence[BenchmarkTable], uploads: Mapping[str, str]
) -> list[Benchmark]:
    """A name is an installed benchmark or an upload. It is never opened as a path."""
    check_upload_size(uploads)
    installed, names = installed_benchmarks(), dict.fromkeys(table.name for table in tables)
    for name in uploads:
        if name in installed:
            raise InputError(
                f"the upload {quote(name)} has an installed benchmark's name. Rename it."
            )
        if name not in names:
            raise InputError(f"the sweep does not use the upload {quote(name)}. Leave it out.")
    for name in names:
        if name not in installed and name not in uploads:
            raise InputError(
                f"unknown benchmark {quote(name)}.{did_you_mean(name, installed)} Use "
                f"{', '.join(installed)}, or the path of a JSONL file, which the client uploads."
            )
    # A file goes by its stem, wherever it is kept, unless that would confuse it with another.
    stems = [_stem(name) for name in names]
    benchmarks: dict[str, Benchmark] = {}
    for table in tables:
        name, stem = table.name, _stem(table.name)
        if name in installed:
            benchmark = load_benchmark(name, options=table.options)
        elif table.options:
            raise InputError(
                f"the file {quote(name)} takes no {quote(min(table.options))}. Remove it."
            )
        else:
            clear = stem and stem not in installed and stems.count(stem) == 1
            benchmark = replace(parse_benchmark(name, uploads[name]), name=stem if clear else name)
        for problem in benchmark.problems:
            kind_and_language(problem)
        environment = table.environment or benchmark.environment
        identity = content_hash(name, table.options, environment, table.grading.model_dump())
        if identity in benchmarks:
            raise InputError(f"benchmark has {quote(name)} twice. Remove one.")
        benchmarks[identity] = replace(benchmark, environment=environment)
    return list(benchmarks.values())


def _stem(name: str) -> str:
    return re.sub(r"(\.jsonl?)?(\.gz)?$", "", name.rpartition("/")[2])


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
