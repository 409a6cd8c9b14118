import json
import socket
import tomllib

import httpx
import pytest

from evalmill.errors import EvalmillError, InputError
from evalmill_scheduler.client import Client
from tests.support.cluster import DIRECT, Cluster, evalmill, free_port
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, seeded_script, sweep_toml
from tests.support.sweep_text import benchmark_text

pytestmark = pytest.mark.slow

KEY, TOKEN = "sk-the-operators-key", "a-token-of-enough-length"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(seeded_script(), api_key=KEY) as scripted:
        yield scripted


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, model):
    need_program("bwrap")
    with Cluster(tmp_path_factory.mktemp("cluster"), lease=10) as made:
        made.register(model.url, key=KEY)
        yield made.start()


def test_the_commands_take_a_sweep_from_submit_to_report(cluster, model, tmp_path):
    toml = sweep_toml(tmp_path, model.url, name="Whole [red]path")
    dry = json.loads(cluster.command("submit", toml, "--dry-run", "--json").stdout)
    assert (dry["runs"], dry["max_completion_tokens"]) == (24, 24 * 3 * 768)
    assert dry["id"] not in [each.id for each in cluster.client.sweeps()]

    first, second = (cluster.command("submit", toml) for _ in range(2))
    assert first.stdout == second.stdout == f"{dry['id']}\n"
    assert "again" in second.stderr
    watched = cluster.command("watch", dry["id"], "--json")
    assert (watched.returncode, json.loads(watched.stdout)["runs"]["done"]) == (0, 24)
    listed = json.loads(cluster.command("list", "--json").stdout)
    assert [each["state"] for each in listed if each["id"] == dry["id"]] == ["finished"]
    assert "Starter/0 – Starter/1" in cluster.command("status", dry["id"]).stdout

    assert cluster.command("download", dry["id"]).returncode == 0
    assert "--force" in cluster.command("download", dry["id"]).stderr
    file = cluster.folder / f"{dry['id']}.db"
    (cell,) = json.loads(evalmill("report", file, "--json").stdout)["cells"]
    (live,) = json.loads(watched.stdout)["cells"]
    assert live["harness_pass_rate"] == pytest.approx(cell["harness"]["plus"]["pass@1"]["mean"])
    assert live["baseline_pass_rate"] == pytest.approx(cell["baseline"]["plus"]["pass@1"]["mean"])

    cluster.store.save()
    stored = [*cluster.data.iterdir(), *cluster.folder.glob("*.log"), cluster.folder / "dump.rdb"]
    assert [path for path in stored if KEY.encode() in path.read_bytes()] == []


def test_other_weights_make_another_sweep_and_a_repeated_request_does_not(cluster, model, tmp_path):
    toml = sweep_toml(tmp_path, "gpu", name="weights", top="limit = 1")

    def submit(**how):
        receipt = cluster.client.submit(toml, **how)
        cluster.finish(receipt.id)
        return receipt

    first = submit()
    try:
        model.root = "later"
        second = submit()
        assert (second.new, first.id in second.warnings[0]) == (True, True)
        assert submit().model_dump(include={"id", "new"}) == {"id": second.id, "new": False}
        model.models, model.takes_trials = None, True
        unlisted = submit()
        assert (unlisted.id, "did not list" in unlisted.warnings[0]) == (second.id, True)
    finally:
        model.root, model.models = None, "scripted"
    assert submit().id == first.id
    third = cluster.command("submit", toml, "--new").stdout.strip()
    assert cluster.command("submit", toml).stderr.startswith("Nothing new was started")
    assert submit().id == third
    body = {"sweep": tomllib.loads(toml.read_text())}
    resent = [
        httpx.post(f"{cluster.url}/v1/sweeps?new=x", json=body, **DIRECT).json() for _ in range(2)
    ]
    assert [(each["id"], each["new"]) for each in resent] == [
        (resent[0]["id"], new) for new in (True, False)
    ]
    cluster.finish(resent[0]["id"])
    sweep_toml(tmp_path, "gpu", name="weights", top="limit = 1", model='revision = "step-2"')
    assert len({first.id, second.id, third, submit().id}) == 4


def test_the_client_uploads_a_benchmark(cluster, model, tmp_path):
    (tmp_path / "own.jsonl").write_text(benchmark_text("Own", 3))
    toml = sweep_toml(tmp_path, "gpu", top='benchmark = "own.jsonl"')
    model.script, script = "def same(x):\n    return x\n", model.script
    try:
        found = outcomes(cluster.finish(cluster.client.submit(toml).id))
    finally:
        model.script = script
    assert [its[-1][0][3].plus for its in found.values()] == [True] * 6


def test_a_sweep_reaches_no_other_server_key_or_file(cluster, model, tmp_path):
    secret = tmp_path / "on-the-scheduler.jsonl"
    secret.write_text(benchmark_text("Secret", 1))
    with ScriptedModel("unused") as elsewhere:
        with pytest.raises(InputError, match="not a registered endpoint"):
            cluster.client.submit(sweep_toml(tmp_path, elsewhere.url))
        assert elsewhere.count == 0
    with pytest.raises(InputError, match="the key is the operator's"):
        cluster.client.submit(sweep_toml(tmp_path, model.url, model='api_key_env = "HOME"'))
    served = {"name": "scripted", "endpoint": "gpu"}
    for sweep in (
        {"benchmark": str(secret), "model": served},
        {"benchmark": "starter", "model": {**served, "agent": "os:system"}},
    ):
        answer = httpx.post(f"{cluster.url}/v1/sweeps", json={"sweep": sweep}, **DIRECT)
        assert answer.status_code == 400


def test_without_a_token_only_localhost_is_answered(cluster):
    def status(**headers):
        return httpx.get(f"{cluster.url}/v1/sweeps", headers=headers, **DIRECT).status_code

    assert status() == status(origin=cluster.url) == status(host="localhost:1") == 200
    assert status(host="example.com") == status(origin="http://example.com") == 403
    assert status(origin="null") == status(host="127.0.0.1.example.com") == 403


def test_bad_requests_get_a_clear_answer(cluster):
    sweeps = f"{cluster.url}/v1/sweeps"
    with httpx.Client(**DIRECT, headers={"content-type": "application/json"}) as http:
        for body in (b"{", b"[]", b'{"sweep": 1}', b"[" * 100_000, b'{"sweep":{"\\ud800":1}}'):
            answer = http.post(sweeps, content=body)
            assert (answer.status_code, type(answer.json()["detail"])) == (400, str)
        assert http.post(sweeps, content=iter([b"{}"])).status_code == 411
        assert "/v1/sweeps/{sweep_id}/rerun" in http.get(f"{cluster.url}/openapi.json").text
    with socket.create_connection(("127.0.0.1", cluster.port)) as raw:
        raw.sendall(b"POST /v1/sweeps HTTP/1.1\r\nHost: localhost\r\n")
        raw.sendall(b"Content-Length: 999999999\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 413")
    for wrong in ("nothing", "../workers", "\x1b[2J"):
        shown = cluster.command("status", wrong)
        assert (shown.returncode, "evalmill list" in shown.stderr) == (2, True)
        assert "\x1b" not in shown.stderr
    with pytest.raises(EvalmillError, match="No answer came"):
        Client(f"http://127.0.0.1:{free_port()}").sweeps()


def test_with_a_token_every_sweep_route_needs_it(tmp_path, model):
    with Cluster(tmp_path, token=TOKEN) as cluster:
        cluster.env["EVALMILL_READ_TOKEN"] = reader = "a-token-that-only-reads"
        cluster.register(model.url, key=KEY)
        cluster.start(0)
        routes = httpx.get(f"{cluster.url}/openapi.json", **DIRECT).json()["paths"]
        guarded = [(m, path) for path in routes if path.startswith("/v1") for m in routes[path]]
        assert len(guarded) > 5
        for method, path in guarded:
            for headers in ({}, {"authorization": f"Bearer {TOKEN}x"}):
                answer = httpx.request(method, cluster.url + path, headers=headers, **DIRECT)
                assert answer.status_code == 401
        assert cluster.command("list").returncode == 0
        assert cluster.command("share").stdout == f"{cluster.url}/#token={reader}\n"
        assert Client(cluster.url, reader).sweeps() == []
        assert reader not in cluster.log("scheduler")
        del cluster.env["EVALMILL_READ_TOKEN"]

        argv = [*cluster.scheduler_argv(tmp_path / "b", free_port()), "--host", "0.0.0.0"]
        assert cluster.spawn("open", argv, {"EVALMILL_TOKEN": ""}).wait(60) == 2
        assert "needs a token" in cluster.log("open")
