"""The sweep, the scripted model and the harness behind a release's stored files.

Run under a release's own environment, it writes that release's fixtures:

    RELEASE/.venv/bin/python -m tests.release.recording tests/release/format1
"""

import asyncio
import gzip
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from evalmill import Harness, Reply, ReviewNeeded
from evalmill.benchmarks import load_benchmark
from tests.support.cluster import EVALMILL, Cluster, evalmill, until
from tests.support.scripted_model import ScriptedModel

TASK = "What is 6 × 7?"
_AT_ONCE, _ANSWERED = 3, 24

# The second harness makes calls that are no attempt: a judge's, and a discarded candidate's.
_SWEEP = """\
name = "pinned"
benchmark = "starter"
limit = 4
samples = 3

[model]
name = "scripted"
{server}
prices = {{ prompt = 0.1, completion = 0.4 }}

[[harness]]
label = "feedback"

[[harness]]
label = "judged"
validators = ["base-tests", {{ name = "judge", rubric = "It is tidy." }}]
repair = {{ name = "best-of", own = 2 }}
"""


def write_sweep_toml(folder, url=None):
    path = folder / "pinned.toml"
    path.write_text(_SWEEP.format(server=f'url = "{url}"' if url else 'endpoint = "gpu"'))
    return path


class Script:
    """Replies follow from the seed. Requests past `limit` are never answered."""

    def __init__(self, limit=None):
        self.limit, self.answered, self.held = limit, [], 0
        self.problems = load_benchmark("starter").problems

    async def __call__(self, request):
        if self.limit is not None and len(self.answered) >= self.limit:
            self.held += 1
            await asyncio.Event().wait()
        problem = next(each for each in self.problems if each.prompt.strip() in request.prompt)
        judging = "It is tidy." in request.prompt
        self.answered.append(f"{problem.task_id} {'judge' if judging else 'code'} {request.seed}")
        if judging:
            issues = [] if request.seed % 3 else [{"severity": "major", "text": "Untidy."}]
            return json.dumps({"issues": issues})
        wrong = f"def {problem.entry_point}(*given):\n    raise ValueError({request.seed})\n"
        return f"```python\n{problem.reference if request.seed % 2 else wrong}\n```"


def reviewed_harness(calls):
    def agent(prompt, context):
        calls.append(context.attempt)
        return Reply("42" if "digits" in prompt else f"guess {context.attempt}", 7, 2, cost=0.01)

    return Harness(agent, str.isdigit, max_attempts=2, review="degraded")


def _printed(*words):
    done = evalmill(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _keep(sweep_file, script, target):
    """The file, with what the release printed of it and the requests that it has the replies to."""
    printed = {
        "report": json.loads(_printed("report", sweep_file, "--json")),
        "export": [json.loads(line) for line in _printed("export", sweep_file).splitlines()],
        "answered": sorted(script.answered),
    }
    for path, content in [
        (target.with_suffix(".db.gz"), sweep_file.read_bytes()),
        (target.with_suffix(".json.gz"), json.dumps(printed).encode()),
    ]:
        path.write_bytes(gzip.compress(content, mtime=0))


def _all_recorded(sweep_file, script, tokens):
    if script.held < _AT_ONCE or not sweep_file.exists():
        return False
    with closing(sqlite3.connect(f"file:{sweep_file}?mode=ro", uri=True)) as db:
        query = "SELECT sum(value) FROM totals WHERE name = 'completion_tokens'"
        return db.execute(query).fetchone()[0] == tokens()


def _counting(script):
    """The script, and the completion tokens that the server has billed for it."""
    replies = []

    async def counted(request):
        replies.append(await script(request))
        return replies[-1]

    return counted, lambda: sum((len(reply) + 3) // 4 for reply in replies)


def _record_local(folder, target, limit):
    script, file = Script(limit), folder / f"{target.name}.db"
    counted, tokens = _counting(script)
    with ScriptedModel(counted) as model:
        argv = [*EVALMILL, "run", write_sweep_toml(folder, model.url), "--out", file]
        with subprocess.Popen([*argv, "--sandbox=local", f"--concurrency={_AT_ONCE}"]) as process:
            if limit:
                until(lambda: _all_recorded(file, script, tokens), "the replies")
                process.send_signal(signal.SIGINT)
    assert process.returncode == (130 if limit else 0)
    _keep(file, script, target)


def _record_cluster(folder, target):
    """The scheduler stops first, so its file has runs that are still dispatched."""
    script = Script(_ANSWERED)
    counted, tokens = _counting(script)
    with ScriptedModel(counted) as model, Cluster(folder) as cluster:
        cluster.register(model.url, max_concurrent=_AT_ONCE)
        sweep = cluster.start().client.submit(write_sweep_toml(folder)).id
        until(lambda: _all_recorded(cluster.data / f"{sweep}.db", script, tokens), "the replies")
        cluster.scheduler.terminate()
        cluster.scheduler.wait()
    target.mkdir()
    shutil.copy(cluster.data / "scheduler.id", target)
    _keep(cluster.data / f"{sweep}.db", script, target / sweep)


def main(target):
    with tempfile.TemporaryDirectory() as name:
        _record_local(Path(name), target / "finished", None)
        _record_local(Path(name), target / "half-done", _ANSWERED)
        _record_cluster(Path(name), target / "data")
    with suppress(ReviewNeeded):
        reviewed_harness([]).run_sync(TASK, seed=5, checkpoint=target / "waiting.jsonl")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
