"""Time `report` and its page on made-up runs: `python -m perf.report_page REPLIES.jsonl`.

The runs take their text from a samples file, so that the page has a real one's size.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from evalmill.sweepfile import write_sweep
from tests.support.browser import chromium
from tests.support.made_sweeps import make_info, make_results, make_run, random_table

SHAPES = {"10 cells × 20 samples": (10, 20), "1 cell × 200 samples": (1, 200)}
# Each runs in the page, and is timed until the trace is there and the next frame is drawn.
ACTIONS = {
    "Open a run": "grid.rows[(n * 7) % 9].lastChild.lastChild.click()",
    "Filter": "kind.value = n % 2 ? '' : 'syntax_error'; kind.dispatchEvent(new Event('change'))",
    "Draw a cell": "showCell(n % data.cells.length)",
}
TIMED = """async (n) => {{
  const start = performance.now();
  {};
  await new Promise((asked) => setTimeout(asked));
  await Promise.all(openPacks.values());
  await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  return performance.now() - start;
}}"""


def make_sweep(path: Path, replies: dict[str, list[str]], cells: int, samples: int) -> None:
    rng = random.Random(0)
    blank = [""] * len(replies)
    options = {"samples": samples, "problems": tuple(replies)}
    planned = [make_results(blank, id=n, label=f"cell {n}", **options).cell for n in range(cells)]

    def reply(problem: str) -> str:
        """No two alike: one of the problem's replies, with its lines in a new order."""
        lines = rng.choice(replies[problem]).splitlines()
        return "\n".join(rng.sample(lines, len(lines)))

    runs = (
        (cell.id, make_run(problem, sample, letters, reply(problem)))
        for cell in planned
        for problem, row in zip(
            replies, random_table(len(blank), samples, seed=cell.id), strict=True
        )
        for sample, letters in enumerate(row.split())
    )
    write_sweep(path, make_info(), planned, runs)


def seconds(*arguments: object) -> str:
    started = time.perf_counter()
    command = [sys.executable, "-m", "evalmill_cli", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return f"{time.perf_counter() - started:.1f} s"


def timed_actions(page, actions: dict[str, str]) -> dict[str, str]:
    found = {}
    for name, action in actions.items():
        times = [page.evaluate(TIMED.format(action), n) for n in range(9)]
        found[name] = f"{statistics.median(times):.0f} ms"
    return found


def print_table(titles: list[str], columns: list[dict[str, str]]) -> None:
    print("| |", " | ".join(titles), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(column[name] for column in columns), "|")


def measure(replies: dict[str, list[str]], cells: int, samples: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        sweep, html = Path(folder, "a.db"), Path(folder, "a.html")
        make_sweep(sweep, replies, cells, samples)
        found = {
            "Runs": f"{len(replies) * cells * samples:,}",
            "`report`": seconds("report", sweep),
            "`report --html`": seconds("report", sweep, "--html", html),
            "Size of the page": f"{html.stat().st_size / 1e6:.1f} MB",
        }
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(f"{html.as_uri()}#cell=1")
            page.wait_for_selector("#trace h2")
            found["Open the page"] = f"{page.evaluate('performance.now()') / 1000:.1f} s"
            found |= timed_actions(page, ACTIONS)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="a samples file that covers HumanEval+")
    replies = defaultdict(list)
    with parser.parse_args().replies.open() as lines:
        for sample in map(json.loads, lines):
            replies[sample["task_id"]].append(sample.get("solution") or sample["completion"])
    columns = [measure(replies, *shape) for shape in SHAPES.values()]
    print_table(list(SHAPES), columns)


if __name__ == "__main__":
    main()
