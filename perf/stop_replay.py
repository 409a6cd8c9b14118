"""What [stop] saves in a real sweep: `python -m perf.stop_replay DATA`.

Two scripted servers replay two models' published LiveCodeBench replies. They are no models.
Everything else is real: `evalmill run`, with its Redis, worker and sandbox.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from evalmill import analysis
from tests.support.scripted_model import Delay, Request, ScriptedModel

MODELS = ("qwen2.5-7b-instruct", "o1-preview")
# Long replies come late, as from a real server, so runs end out of order.
_CHARACTERS_A_SECOND = 2000


class Replies:
    def __init__(self, data: Path, model: str) -> None:
        with gzip.open(data / "livecodebench" / f"{model}.eval_all.json.gz") as file:
            rows = json.load(file)
        self.by_id = {row["question_id"]: row["output_list"][0] for row in rows}
        self.questions: dict[str, str] = {}

    def __call__(self, request: Request) -> Delay:
        question = max((each for each in self.questions if each in request.prompt), key=len)
        reply = self.by_id[self.questions[question]]
        return Delay(len(reply) / _CHARACTERS_A_SECOND, reply)


def write_common_problems(data: Path, scripts: list[Replies], out: Path) -> None:
    with gzip.open(data / "livecodebench" / "problems.jsonl.gz", "rt") as lines:
        rows = [json.loads(line) for line in lines]
    rows = [row for row in rows if all(row["question_id"] in each.by_id for each in scripts)]
    for script in scripts:
        script.questions = {row["question_content"].strip(): row["question_id"] for row in rows}
    out.write_text("".join(json.dumps(row) + "\n" for row in rows))


def run(folder: Path, servers: list[ScriptedModel], seed: int, stop: str) -> tuple[int, Any]:
    """The requests that it sent, and the report on the second model's cell."""
    text = f'benchmark = "problems.jsonl"\nseed = {seed}\n'
    for name, server in zip(MODELS, servers, strict=True):
        text += f'[[model]]\nname = "{name}"\nurl = "{server.url}"\nmax_tokens = 16384\n'
    (folder / "sweep.toml").write_text(text + stop)
    before, out = sum(server.count for server in servers), folder / f"{seed}.db"
    command = [sys.executable, "-m", "evalmill_cli", "run", "sweep.toml", "--out", out.name]
    subprocess.run([*command, "--sandbox", "local"], cwd=folder, stdout=sys.stderr, check=True)
    return sum(server.count for server in servers) - before, analysis.report(out)["cells"][1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds livecodebench/")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    scripts = [Replies(options.data, model) for model in MODELS]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_common_problems(options.data, scripts, folder / "problems.jsonl")
        servers = [
            stack.enter_context(ScriptedModel(s, models=name, record=False, max_model_len=2**17))
            for name, s in zip(MODELS, scripts, strict=True)
        ]
        for server in servers:
            server.takes_trials = True
        print("| Seed | Decided after | Sequence | Requests | Saved |\n|---|---|---|---|---|")
        sent = []
        for seed in range(options.seeds):
            requests, cell = run(folder, servers, seed, "[stop]\n")
            (stop,), saved = cell["stopped"], 1 - requests / (2 * cell["runs"]["planned"])
            found = f"{stop['mean']:+.3f} [{stop['low']:+.3f}, {stop['high']:+.3f}]"
            print(
                f"| {seed} | {stop['problems']} | {found} | {requests} | {saved:.0%} |", flush=True
            )
            sent.append(requests)
        rest, cell = run(folder, servers, 0, "")
        (whole,) = analysis.compare(folder / "0.db")["comparisons"]
        print(f"Without [stop], seed 0 took {rest} more requests, {sent[0] + rest} in all.")
        print(whole["conclusion"])


if __name__ == "__main__":
    main()
