"""Stdio and suite problems through a real scheduler, Redis and worker, which share no folder."""

import hashlib
import json
import shutil

import httpx
import pyarrow
import pyarrow.parquet
import pytest

from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from tests.support.cluster import DIRECT, Cluster, evalmill, kill
from tests.support.kinds_text import ECHO, contest_row, fenced, lines, suite_row
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

JUDGEMENT = '{"issues": []}'


def contest(name):
    long = f"{name * 1_500_000}\n"
    return contest_row(name, [("public\n", "public\n")], [("HIDDEN\n", "HIDDEN\n"), (long, long)])


def shout_then_echo(request):
    return fenced(ECHO if "did not pass" in request.prompt else "print(input().upper())")


def halve(body):
    return fenced(f"def half(n):\n    {body}")


@pytest.fixture(scope="module")
def server():
    with ScriptedModel("") as scripted:
        yield scripted


@pytest.fixture
def model(server):
    server.requests.clear()
    return server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, server):
    need_program("bwrap")
    with Cluster(tmp_path_factory.mktemp("kinds"), lease=2) as made:
        made.register(server.url)
        made.start(0).start_worker(env={"EVALMILL_CACHE": str(made.folder / "worker")})
        yield made


def sweep(folder, model, *rows, file="own.jsonl", more=""):
    if file.endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / file)
    else:
        (folder / file).write_text(lines(*rows))
    served = f'[model]\nname = "scripted"\nurl = "{model.url}"\n'
    (folder / "s.toml").write_text(f'benchmark = "{file}"\n{served}{more}\n')
    return folder / "s.toml"


def stored(file):
    with SweepReader(file) as reader:
        (cell,) = reader.cells()
        return cell, list(reader.runs(cell))


def passes(run):
    return [attempt.grade.plus for attempt in run.attempts]


def test_a_parquet_file_with_large_tests_is_repaired_on_its_public_ones(cluster, model, tmp_path):
    model.script = shout_then_echo
    toml = sweep(tmp_path, model, contest("a"), file="own.parquet", more="[harness]")
    first, again = (cluster.command("submit", toml) for _ in range(2))
    assert ("Sending" in first.stderr, "Sending" in again.stderr) == (True, False)
    assert first.stdout == again.stdout
    cell, (run,) = stored(file := cluster.finish(first.stdout.strip()))
    assert (cell.benchmark, passes(run)) == ("own", [False, True])
    assert all(word in run.attempts[1].prompt for word in ("public", "PUBLIC", "Solve a."))
    assert "HIDDEN" not in json.dumps([request.body for request in model.requests])
    assert "skilled Python programmer" in model.requests[1].body["messages"][0]["content"]
    assert file.stat().st_size < 500_000
    assert sum(p.stat().st_size for p in cluster.folder.glob("worker/fetched-tests/*")) > 3_000_000


def test_a_trace_of_the_public_test_reaches_the_model(cluster, model, tmp_path):
    shout = fenced("said = input().upper()\nprint(said)")
    model.script = lambda request: fenced(ECHO) if "said = 'PUBLIC'" in request.prompt else shout
    toml = sweep(tmp_path, model, contest("t"), more='[harness]\nrepair = "trace"')
    _, (run,) = stored(cluster.finish(cluster.client.submit(toml).id))
    assert passes(run) == [False, True]
    assert "HIDDEN" not in json.dumps([request.body for request in model.requests])


def test_lost_tests_fail_the_run_and_it_goes_on_once_they_are_back(cluster, model, tmp_path):
    def lose_them(request):
        shutil.rmtree(cluster.data / "tests")
        return fenced(ECHO)

    model.script = lose_them
    toml = sweep(tmp_path, model, contest("b"))
    its_id = cluster.client.submit(toml).id
    status = cluster.wait(its_id, lambda status: status.state == "finished")
    assert (status.runs.done, [each.cause for each in status.failures]) == (0, ["tests_missing"])

    assert not cluster.client.submit(toml).new
    kill(cluster.scheduler)
    cluster.start_scheduler()
    cluster.client.rerun(its_id)
    _, (run,) = stored(cluster.finish(its_id))
    assert (passes(run), len(model.requests)) == ([True], 1)


def test_a_hidden_suite_steers_only_when_it_is_named(cluster, model, tmp_path):
    model.script = lambda asked: halve("return n // 2" if "== 4" in asked.prompt else "return n")
    toml = sweep(tmp_path, model, suite_row(), more="[harness]")
    with pytest.raises(InputError, match="only hidden tests"):
        cluster.client.submit(toml)
    assert model.requests == []

    for validators, expected in (
        ('"base-tests", "runs"', [False]),
        ('"hidden-tests"', [False, True]),
    ):
        toml = sweep(tmp_path, model, suite_row(), more=f"[harness]\nvalidators = [{validators}]")
        _, (run,) = stored(file := cluster.finish(cluster.client.submit(toml).id))
        assert passes(run) == expected
    assert "Not comparable" in " ".join(evalmill("report", file).stdout.split())


def test_a_suite_may_take_longer_than_a_lease(cluster, model, tmp_path):
    model.script = halve(f"import time; time.sleep({2 * cluster.lease}); return n // 2")
    _, (run,) = stored(
        cluster.finish(cluster.client.submit(sweep(tmp_path, model, suite_row())).id)
    )
    assert (passes(run), len(model.requests)) == ([True], 1)


def test_a_judge_is_not_told_to_solve_the_problem(cluster, model, tmp_path):
    model.script = lambda request: JUDGEMENT if "RUBRIC" in request.prompt else fenced(ECHO)
    harness = '[harness]\nvalidators = ["runs", { name = "judge", rubric = "RUBRIC" }]'
    toml = sweep(tmp_path, model, contest("c"), more=harness)
    _, (run,) = stored(cluster.finish(cluster.client.submit(toml).id))
    assert (passes(run), run.degraded) == ([True], False)
    systems = [request.body["messages"][0]["content"] for request in model.requests]
    assert ["skilled" in each for each in systems] == [True, False]


def test_requirements_are_the_operators_to_allow(cluster, model, tmp_path):
    refused = cluster.command("submit", sweep(tmp_path, model, suite_row(requirements=["six"])))
    assert refused.returncode == 2
    assert "--allow-requirement 'six'" in refused.stderr


def test_a_file_is_kept_only_under_its_own_hash(cluster):
    digest = hashlib.sha256(b"right").hexdigest()
    request = {"sweep": {}, "files": {"own.jsonl": digest}}
    with httpx.Client(base_url=f"{cluster.url}/v1", **DIRECT) as http:
        assert http.put(f"files/{digest}", content=b"wrong").status_code == 400
        assert http.get(f"files/{digest}").json() is False
        assert "has no file" in http.post("sweeps", json=request).text
        request["files"]["own.jsonl"] = "../scheduler.id"
        assert "not a SHA-256" in http.post("sweeps", json=request).text
    assert list(cluster.data.glob(".*.partial")) == []


def test_run_takes_rules_and_options_and_records_what_it_learned(model, tmp_path):
    need_program("bwrap")
    model.script = fenced(ECHO)
    rows = [contest("d") | {"contest_date": "2023-06-01T00:00:00"}, contest("e")]
    toml, out = sweep(tmp_path, model, *rows), tmp_path / "out.db"
    toml.write_text(toml.read_text().replace("own.jsonl", "LiveCodeBench"))
    env = {"LIVECODEBENCH_OVERRIDE_PATH": str(copy := tmp_path / "own.jsonl")}
    command = ("run", toml, "--out", out, "--sandbox", "local", "--option", "start_date=2024-01-01")
    done = evalmill(*command, "--rules", "fair", env=env)
    assert done.returncode == 0, done.stderr
    cell, (run,) = stored(out)
    assert (run.problem, passes(run)) == ("e", [True])
    assert hashlib.sha256(copy.read_bytes()).hexdigest() in cell.benchmark_origin
    (note,) = cell.benchmark_notes
    assert note.startswith("This copy has 2 problems")
    assert note in " ".join(done.stderr.split())
    other = evalmill(*command, env=env)
    assert (other.returncode, "`evalmill grade` with --rules" in other.stderr) == (2, True)
