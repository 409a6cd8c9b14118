"""The sweep files of a made-up training run, whose models share their problems' difficulties."""

import math
import random
from dataclasses import replace

from evalmill.settings import ModelSettings
from tests.support.made_sweeps import make_results, save


def skilled_table(benchmark, problems, samples, skill, seed=0):
    hardness, luck = random.Random(benchmark), random.Random(f"{benchmark} {skill} {seed}")
    chances = (1 / (1 + math.exp(hardness.gauss(0, 4) - skill)) for _ in range(problems))
    return [
        " ".join("P" if luck.random() < chance else luck.choice("wwrB") for _ in range(samples))
        for chance in chances
    ]


def checkpoint(label, step, tables, model=None, **fields):
    """A plain cell for each benchmark of `tables`."""
    settings = ModelSettings(**{"name": "policy", "step": step} | (model or {}))
    return [
        make_results(
            table,
            **{
                "attempts": 1,
                "label": f"{benchmark} {label}",
                "row": label,
                "column": benchmark,
                "benchmark": benchmark,
                "benchmark_digest": benchmark,
                "step": step,
                "model": settings,
            }
            | fields,
        )
        for benchmark, table in tables.items()
    ]


def numbered(cells):
    return [replace(each, cell=replace(each.cell, id=n)) for n, each in enumerate(cells, 1)]


def save_each(folder, *checkpoints):
    return [
        save(folder / f"{place}.db", *numbered(cells), name=cells[0].cell.row)
        for place, cells in enumerate(checkpoints)
    ]
