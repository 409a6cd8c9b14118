"""Measure the page of many files: `python -m perf.page_of_many REPLIES.jsonl [--files 5 100]`.

Each file is a made-up checkpoint. Its runs take their text from a samples file, so that the page
has a real one's size.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from evalmill.sweepfile import write_sweep
from perf.report_page import print_table, timed_actions
from tests.support.browser import chromium
from tests.support.made_sweeps import make_info, make_run
from tests.support.made_training import checkpoint, skilled_table

PROBLEMS, SAMPLES = 1000, 3
ACTIONS = {
    "Open a problem": "problems.matrix.choose(problems.matrix.order[n * 97], 1)",
    "Choose another model to compare with": (
        "problems.change({against: problems.results.models[n % problems.results.models.length]"
        ".label})"
    ),
}


def make_file(path: Path, replies: list[str], number: int, files: int) -> Path:
    rng, step = random.Random(number), 100 * (number + 1)
    table = skilled_table("toy", PROBLEMS, SAMPLES, 2 * number / files)
    (planned,) = checkpoint(f"step-{step}", step, {"toy": [""] * PROBLEMS}, samples=SAMPLES)

    def reply(row: int) -> str:
        """No two alike: a reply with its lines in a new order."""
        lines = replies[row % len(replies)].splitlines()
        return "\n".join(rng.sample(lines, len(lines)))

    runs = (
        (planned.cell.id, make_run(planned.cell.problems[row], sample, letter, reply(row)))
        for row, letters in enumerate(table)
        for sample, letter in enumerate(letters.split())
    )
    write_sweep(path, make_info(f"step-{step}"), [planned.cell], runs)
    return path


def measure(replies: list[str], files: int, folder: Path) -> dict[str, str]:
    paths = [make_file(folder / f"{files}-{n}.db", replies, n, files) for n in range(files)]
    html = folder / f"{files}.html"
    command = [sys.executable, "-m", "evalmill_cli", "report", *map(str, paths), "--html", html]
    with tempfile.TemporaryFile("w+") as said:
        _, status, used = os.wait4(subprocess.Popen(command, stderr=said).pid, 0)
        said.seek(0)
        words = " ".join(said.read().split())
    if status:
        raise SystemExit(words)
    kept = re.search(r"those of ([\d,]+) of", words)
    found = {
        "Runs": f"{files * PROBLEMS * SAMPLES:,}",
        "Runs with a trace": kept[1] if kept else "all",
        "`report --html`, CPU time": f"{used.ru_utime + used.ru_stime:.1f} s",
        "Its peak memory": f"{used.ru_maxrss / 1000:.0f} MB",
        "Size of the page": f"{html.stat().st_size / 1e6:.1f} MB",
    }
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(html.as_uri(), timeout=0)
        page.wait_for_selector("#answers article")
        found["Open the page, with two answers"] = (
            f"{page.evaluate('performance.now()') / 1e3:.1f} s"
        )
        found |= timed_actions(page, ACTIONS)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="a samples file")
    parser.add_argument("--files", type=int, nargs="+", default=[5, 100])
    parser.add_argument("--keep", type=Path, help="a folder to leave the files and pages in")
    options = parser.parse_args()
    with options.replies.open() as lines:
        replies = [each.get("solution") or each["completion"] for each in map(json.loads, lines)]
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(replies, n, options.keep or Path(folder)) for n in options.files]
    print_table([f"{files} files" for files in options.files], columns)


if __name__ == "__main__":
    main()
