"""What long replies cost once they are stored: `python -m perf.file_size EVAL_ALL.json.gz`.

It prints the sweep file's size against its text, the writer's CPU, and each command's peak memory.
The thinking is that of a LiveCodeBench results file. Each reply is compressed on its own, so it
does not matter that they recur.
"""

import argparse
import gzip
import json
import random
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from evalmill.benchmarks import load_benchmark
from evalmill.languages.thinking import set_apart
from evalmill.loop.journal import FIRST_GENERATION, Entry
from evalmill.reply import Reply, as_written
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.records import RunId, RunRecord
from evalmill.sweepfile.writer import SweepWriter
from perf.large_benchmark import command
from tests.support.made_sweeps import make_info, make_results, make_run

LONG = 20_000
PROBLEMS = 5
# Replies that have arrived and wait for their grades. The pages that held them stay in the file.
WAITING = 250
FORMATS = ("parquet", "jsonl", "csv", "evalplus-samples", "livecodebench-results")


def published_replies(path: Path) -> list[str]:
    with gzip.open(path) as file:
        replies = [reply for row in json.load(file) for reply in row["output_list"]]
    return [reply for reply in replies if len(reply) >= LONG]


def lengthened(replies: list[str], size: int) -> Iterator[str]:
    """Several replies as the thinking of one. None comes twice within zlib's 32 kB window."""
    chance = random.Random(0)
    while True:
        texts = (each.replace("</think>", "") for each in chance.sample(replies, len(replies)))
        yield f"<think>{''.join(texts)[:size]}</think>\n```python\npass\n```"


def store(path: Path, texts: Iterable[str], count: int) -> tuple[int, float]:
    """As the scheduler does. Returns the bytes of the replies, and the writer's CPU seconds."""
    problems = load_benchmark("starter").problems[:PROBLEMS]
    ids = tuple(problem.task_id for problem in problems)
    samples = -(-count // PROBLEMS)
    cell = make_results([""] * PROBLEMS, attempts=1, samples=samples, problems=ids).cell
    write_sweep(path, make_info(), [cell], [], {cell.id: problems})
    runs = (_run(n, ids[n % PROBLEMS], text) for n, text in enumerate(islice(texts, count)))
    writer, size, cpu = SweepWriter(path), 0, 0.0
    while some := list(islice(runs, WAITING)):
        size += sum(len(as_written(run.attempts[0].reply).encode()) for run in some)
        began = time.process_time()
        _record(writer, {RunId(cell.id, run.problem, run.sample): run for run in some})
        cpu += time.process_time() - began
    writer.rest()
    return size, cpu


def _run(number: int, problem: str, text: str) -> RunRecord:
    run = make_run(problem, number // PROBLEMS, "w")
    return replace(run, attempts=(replace(run.attempts[0], reply=set_apart(Reply(text))),))


def _record(writer: SweepWriter, runs: dict[RunId, RunRecord]) -> None:
    with writer.transaction():
        tokens = {place: writer.dispatch(place)[0] for place in runs}
        for place, run in runs.items():
            entry = Entry(FIRST_GENERATION, 1.0, run.attempts[0].reply)
            writer.checkpoint(place, tokens[place], entry)
    with writer.transaction():
        for place, run in runs.items():
            writer.finish(place, tokens[place], run)


def commands(sweep: Path, folder: Path) -> dict[str, list[object]]:
    out, problem = folder / "out", load_benchmark("starter").problems[0].task_id
    return {
        **{f"export {f}": ["export", sweep, "--format", f, "--out", out] for f in FORMATS},
        "report": ["report", sweep],
        "report --html": ["report", sweep, "--html", out],
        "show": ["show", sweep, problem],
        "compare": ["compare", sweep, sweep],
        "grade --out": ["grade", sweep, "--out", folder / "graded.db"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="an eval_all.json.gz with long thinking")
    parser.add_argument("--replies", type=int, default=1000)
    parser.add_argument("--only", default="", help="run only the commands that start with this")
    options = parser.parse_args()
    replies = published_replies(options.results)
    kinds = {
        "Short": cycle(["```python\n" + "x = x + 1\n" * 50 + "```"]),
        "As published": cycle(replies),
        "250 kB": lengthened(replies, 250_000),
    }
    with tempfile.TemporaryDirectory() as name:
        folder, sweep = Path(name), Path(name, "a.db")
        print("| Replies | Text | File | Share | CPU a reply |\n|---|---|---|---|---|")
        for kind, texts in kinds.items():
            sweep.unlink(missing_ok=True)
            text, cpu = store(sweep, texts, options.replies)
            file = sweep.stat().st_size
            sizes = f"{text / 1e6:.1f} MB | {file / 1e6:.1f} MB | {file / text:.0%}"
            print(f"| {kind} | {sizes} | {cpu / options.replies * 1000:.2f} ms |")
        print("\n| Command | Peak memory | CPU |\n|---|---|---|")
        for title, words in commands(sweep, folder).items():
            if title.startswith(options.only):
                used = command(*words, env={"EVALMILL_CACHE": name}, folder=folder)
                print(f"| `{title}` | {used['mb']:.0f} MB | {used['cpu']:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
