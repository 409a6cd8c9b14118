"""Made-up sweep files of models on benchmarks, labelled as a sweep labels them."""

from pathlib import Path

from evalmill.settings import ModelSettings
from tests.support.made_sweeps import make_results, save


def grid(name, models, *, info=None, stored_rows=True, **fields):
    """`models` has, for each label, a table for each benchmark. 0.1 had no `stored_rows`."""
    benchmarks = dict.fromkeys(each for tables in models.values() for each in tables)
    cells = []
    for benchmark in benchmarks:
        for model, tables in models.items():
            if (table := tables.get(benchmark)) is None:
                continue
            words = [benchmark] * (len(benchmarks) > 1) + [model] * (len(models) > 1)
            own = {
                "id": len(cells),
                "label": " ".join(words) or model,
                "benchmark": benchmark,
                "problems": tuple(f"{benchmark}/{n}" for n in range(len(table))),
                "model": ModelSettings(name=model),
                "attempts": 1,
            }
            own |= {"row": model, "column": benchmark} if stored_rows else {}
            cells.append(make_results(table, **own | fields))
    save(Path(name), *cells, **info or {})
    return name
