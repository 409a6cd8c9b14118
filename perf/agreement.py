"""Compares evalmill's verdicts with those that EvalPlus gave on published samples.

    python perf/agreement.py FOLDER [flags for `evalmill grade`]

For each set, FOLDER has NAME.raw.jsonl (the replies), NAME.jsonl (the same after EvalPlus's
sanitizer) and NAME.results.json (EvalPlus's verdicts on those). Exits with 1 if under 99% of a
set's verdicts match, or if its raw replies pass less often than its sanitized ones.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

LEAST_AGREEMENT = 0.99


@dataclass(frozen=True)
class Outcome:
    base: bool
    plus: bool
    why: str

    def __str__(self) -> str:
        return "passes" if self.plus else f"fails {'plus' if self.base else 'base'} ({self.why})"


# By task id, and the sample's number within its task.
Outcomes = dict[tuple[str, int], Outcome]


def graded(samples: Path, flags: Sequence[str]) -> Outcomes:
    with tempfile.TemporaryDirectory() as folder:
        verdicts = Path(folder, "verdicts.jsonl")
        command = [sys.executable, "-m", "evalmill_cli", "grade", str(samples), *flags]
        subprocess.run([*command, f"--verdicts={verdicts}"], check=True, stdout=subprocess.DEVNULL)
        lines = [json.loads(line) for line in verdicts.read_text().splitlines()]
    outcomes: Outcomes = {}
    seen: Counter[str] = Counter()
    for line in lines:
        task, why = line["task_id"], f"{line['kind']}: {line['reason'][-240:]!r}"
        outcomes[task, seen[task]] = Outcome(line["base"], line["plus"], why)
        seen[task] += 1
    return outcomes


def published(results: Path) -> Outcomes:
    outcomes: Outcomes = {}
    for task, samples in json.loads(results.read_bytes())["eval"].items():
        for number, sample in enumerate(samples):
            base, plus = (sample[f"{suite}_status"] == "pass" for suite in ("base", "plus"))
            why = sample["plus_status" if base else "base_status"]
            outcomes[task, number] = Outcome(base, base and plus, why)
    return outcomes


def differences(ours: Outcomes, theirs: Outcomes, other: str) -> Iterator[str]:
    if ours.keys() != theirs.keys():
        sys.exit("The files of a set do not hold the same samples.")
    for (task, number), one in ours.items():
        two = theirs[task, number]
        if (one.base, one.plus) != (two.base, two.plus):
            yield f"- {task} sample {number} {one}; {other} it {two}"


def passes(outcomes: Outcomes) -> tuple[int, int]:
    each = outcomes.values()
    return sum(one.base for one in each), sum(one.plus for one in each)


def main(folder: str, *flags: str) -> int:
    print("| Set | Samples | Same verdicts | Published | evalmill | evalmill, raw replies |")
    print("|---|--:|--:|--:|--:|--:|")
    notes, met = [], []
    for results in sorted(Path(folder).glob("*.results.json")):
        name = results.name.removesuffix(".results.json")
        theirs = published(results)
        ours = graded(results.with_name(f"{name}.jsonl"), ["--as-is", *flags])
        raw = graded(results.with_name(f"{name}.raw.jsonl"), flags)
        differing = list(differences(ours, theirs, "as published"))
        share = 1 - len(differing) / len(ours)
        counts = [passes(each) for each in (theirs, ours, raw)]
        cells = " | ".join(f"{base} / {plus}" for base, plus in counts)
        same = f"{len(ours) - len(differing):,} ({share:.1%})"
        print(f"| `{name}` | {len(ours):,} | {same} | {cells} |", flush=True)
        notes += [f"\n{name}:", *differing, f"\n{name}, raw:", *differences(raw, ours, "sanitized")]
        keeps_up = all(found >= max(sanitized) for *sanitized, found in zip(*counts, strict=True))
        met.append(share >= LEAST_AGREEMENT and keeps_up)
    print("\n".join(notes) or f"{folder} has no file named *.results.json.")
    return 0 if met and all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
