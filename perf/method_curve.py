"""How often a method is called better than asking again: `python -m perf.method_curve`.

Each sweep is of made-up runs on new problems, and goes through the report's own analysis.
"""

import argparse
import random
import zlib
from collections import Counter

from evalmill.analysis.methods import curves_of
from tests.support.made_methods import Method, draw_truth, made_cells, true_control, true_point
from tests.support.made_sweeps import make_info

FRESH = Method("fresh", attempts=2)
LONGER = Method("longer", attempts=3, longer=2)
SELECTED = Method("selected", candidates=4, select="base-tests")
MEASURED = Method("resample", attempts=4, repair="resample")
SEVERAL = (Method("fresh", attempts=3), LONGER, SELECTED, Method("more", attempts=2, candidates=2))
HELPED = Method("helped", attempts=3, longer=1.5, lift=0.25)
# What it is, its methods, a sweep's problems and samples, and how many sweeps.
CASES = (
    ("Fresh samples", (FRESH,), 20, 3, 500),
    ("Fresh samples", (FRESH,), 164, 1, 500),
    ("Fresh samples", (FRESH,), 164, 3, 500),
    ("Fresh samples", (FRESH,), 50, 20, 500),
    ("Fresh samples, with longer prompts", (LONGER,), 100, 3, 250),
    ("Four candidates, by the base tests", (SELECTED,), 164, 1, 250),
    ("Fresh samples, beside `resample`", (FRESH, MEASURED), 164, 1, 250),
    ("Four disguises in a sweep", SEVERAL, 50, 2, 250),
    ("A true gain", (HELPED,), 50, 5, 250),
    ("A true gain", (HELPED,), 164, 5, 250),
)


def measure(methods, problems, samples, sweeps, population):
    """Shares of the sweeps. Coverage is of the first method's last point, if it is a repair."""
    method, counts = methods[0], Counter()
    tokens, score = true_point(population, method.attempts, method.longer, method.lift)
    gain = score - true_control(population, tokens)
    twice = true_point(population, 2)[1]
    for sweep in range(sweeps):
        seed = zlib.crc32(repr((methods, problems, samples, sweep)).encode())
        [curve] = curves_of(make_info(), made_cells(methods, problems, samples, seed))
        verdicts = {point.contest.verdict for line in curve.lines for point in line.points}
        counts.update(verdicts)
        point, [control] = curve.lines[0].points[-1], curve.controls.values()
        found = {"band": (point.score, score)} if method.candidates == 1 else {}
        if found and not point.contest.ran_out:
            found["gain"] = (point.contest.gain, gain)
        if len(control) > 1:
            found["control"] = (control[1].score, twice)
        for name, (estimate, truth) in found.items():
            counts.update({name: estimate.low <= truth <= estimate.high, f"{name} of": 1})
    cells = [f"{gain:+.3f}" if method.candidates == 1 else ""]
    cells += [f"{counts[verdict] / sweeps:.1%}" for verdict in ("better", "needs_samples", "worse")]
    for name in ("band", "control", "gain"):
        enough = counts[f"{name} of"] > sweeps / 2
        cells.append(f"{counts[name] / counts[f'{name} of']:.1%}" if enough else "")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", help="only these, counted from 1")
    options = parser.parse_args()
    rng = random.Random(0)
    population = [draw_truth(rng) for _ in range(200_000)]
    print(
        "| Method | Problems × samples | Sweeps | True gain | Better | Unknown | Worse |", end=" "
    )
    print("Band | Control | Gain |")
    print("|---" * 10 + "|")
    for row in options.rows or range(1, len(CASES) + 1):
        name, methods, problems, samples, sweeps = CASES[row - 1]
        cells = measure(methods, problems, samples, sweeps, population)
        print(
            f"| {' | '.join([name, f'{problems} × {samples}', str(sweeps), *cells])} |", flush=True
        )


if __name__ == "__main__":
    main()
