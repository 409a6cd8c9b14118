"""What each token may do, and the link that carries the one that reads."""

import re
import sqlite3
from contextlib import closing
from urllib.parse import unquote

import pytest

from evalmill.errors import InputError
from evalmill_scheduler.http.access import Tokens
from tests.support.cluster import until
from tests.support.in_process import evalmill, report_json
from tests.support.served_cluster import FULL, READ, served_cluster

ID = "sweep-1a2b3c4d"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with served_cluster(tmp_path_factory.mktemp("access") / "data") as served:
        served.start(ID, "a private name")
        yield served


def routes_of(cluster):
    described = cluster.ask("/openapi.json").json()["paths"]
    return [
        (method.upper(), re.sub(r"{\w+}", ID, path))
        for path, methods in described.items()
        for method in methods
        if path.startswith("/v1/")
    ]


def test_the_read_token_sees_progress_and_nothing_else_of_the_api(cluster):
    answers = {(m, path): cluster.ask(path, READ, m) for m, path in routes_of(cluster)}
    allowed = {route for route, answer in answers.items() if answer.status_code != 403}
    assert allowed == {("GET", f"/v1/{path}") for path in ("sweeps", f"sweeps/{ID}", "workers")}
    assert {answers[route].status_code for route in allowed} == {200}
    assert "hidden tests" in answers["GET", f"/v1/sweeps/{ID}/file"].json()["detail"]
    assert cluster.status(ID).state == "running"


def test_the_results_that_the_read_token_gets_hold_no_problem(cluster, tmp_path):
    with closing(sqlite3.connect(cluster.path(ID))) as db:
        bodies = [body for (body,) in db.execute("SELECT body FROM problems")]
    whole = cluster.ask(f"/v1/sweeps/{ID}/file", FULL).content
    results = cluster.ask(f"/v1/pages/sweeps/{ID}/results", READ).content
    assert [(body in whole, body in results) for body in bodies] == [(True, False)] * 4
    (tmp_path / "results.db").write_bytes(results)
    assert report_json(tmp_path / "results.db")["name"] == "a private name"
    until(lambda: not list(cluster.folder.glob(".*")), "the copy to go")


@pytest.mark.parametrize("token", [FULL, READ])
def test_a_token_counts_only_in_the_header(cluster, token):
    cookie = {"cookie": f"token={token}; Authorization=Bearer {token}"}
    for method, path in routes_of(cluster):
        answer = cluster.ask(path, None, method, headers=cookie, params={"token": token})
        assert answer.status_code == 401


def test_without_a_token_the_pages_come_empty(cluster):
    for path in ("/", f"/sweeps/{ID}"):
        page = cluster.ask(path)
        assert (page.status_code, "a private name" in page.text) == (200, False)
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert page.headers["referrer-policy"] == "no-referrer"
    assert page.text == cluster.ask("/sweeps/no-such-sweep").text
    sweep = f"sweeps/{ID}"
    for path in ("token", "sweeps", sweep, f"{sweep}/figures", f"{sweep}/run", f"{sweep}/results"):
        assert cluster.ask(f"/v1/pages/{path}").status_code == 401


@pytest.mark.parametrize(
    ("full", "read", "message"),
    [
        (None, READ, "needs a full token"),
        (FULL, FULL, "must differ"),
        (FULL, "short", "at least 16 ASCII characters. Set EVALMILL_READ_TOKEN"),
    ],
)
def test_a_read_token_that_would_protect_nothing_is_refused(full, read, message):
    with pytest.raises(InputError, match=message) as raised:
        Tokens(full, read).check("127.0.0.1")
    assert read not in str(raised.value)


def test_an_empty_variable_is_no_token(monkeypatch):
    monkeypatch.setenv("EVALMILL_TOKEN", FULL)
    for value, read in (("", None), (f" {READ}\n", READ)):
        monkeypatch.setenv("EVALMILL_READ_TOKEN", value)
        assert Tokens.from_environment() == Tokens(FULL, read)


@pytest.mark.parametrize("token", [FULL, READ])
def test_share_prints_a_link_with_the_read_token(cluster, monkeypatch, token):
    monkeypatch.setenv("EVALMILL_TOKEN", token)
    for words, page in (((), "/"), ((ID,), f"/sweeps/{ID}")):
        link = evalmill("share", *words, "--url", cluster.url).stdout
        assert unquote(link) == f"{cluster.url}{page}#token={READ}\n"
    assert "no sweep" in evalmill("share", "nothing", "--url", cluster.url, status=2).stderr


def test_without_a_read_token_there_is_no_link_and_a_browser_still_only_reads(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("EVALMILL_TOKEN", FULL)
    with served_cluster(tmp_path / "data", read=None) as cluster:
        cluster.start(ID)
        shown = evalmill("share", "--url", cluster.url, status=2)
        assert (shown.stdout, "EVALMILL_READ_TOKEN" in shown.stderr) == ("", True)
        kept = cluster.ask("/v1/pages/token", FULL).json()["token"]
        assert cluster.ask("/v1/pages/sweeps", kept).status_code == 200
        assert cluster.ask(f"/v1/sweeps/{ID}/cancel", kept, "POST").status_code == 403


def test_a_scheduler_without_tokens_has_a_plain_link(tmp_path):
    with served_cluster(tmp_path / "data", None, None) as cluster:
        assert evalmill("share", "--url", cluster.url).stdout == f"{cluster.url}/\n"
        assert cluster.ask("/v1/pages/sweeps").status_code == 200
        assert cluster.ask("/", headers={"host": "elsewhere.invalid"}).status_code == 403
