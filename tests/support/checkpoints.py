"""Made-up checkpoints of one training run, a sweep file each."""

from evalmill.settings import ModelSettings
from tests.support.made_sweeps import make_results, save

BENCHMARKS = ("humaneval+", "mbpp+")
PROBLEMS = 20


def solving(solved, problems=PROBLEMS):
    return ["P P"] * solved + ["w w"] * (problems - solved)


def checkpoint_cell(step, table, benchmark="humaneval+", label=None, model=None, **fields):
    label = label or f"step-{step}"
    defaults = {
        "id": 1,
        "attempts": 1,
        "samples": 2,
        "label": f"{benchmark} {label}",
        "benchmark": benchmark,
        "benchmark_digest": benchmark,
        "row": label,
        "column": benchmark,
        "step": step,
        "model": ModelSettings(**{"name": "policy", "step": step, **(model or {})}),
    }
    return make_results(table, **defaults | fields)


def save_checkpoint(folder, step, *solved, **fields):
    """`solved` has, for each benchmark, how many of its problems are."""
    cells = [
        checkpoint_cell(step, solving(count), benchmark, id=number, **fields)
        for number, (benchmark, count) in enumerate(zip(BENCHMARKS, solved, strict=False), 1)
    ]
    return save(folder / f"step-{step}.db", *cells)
