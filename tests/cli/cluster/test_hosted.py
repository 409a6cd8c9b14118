"""`run` against a hosted API: at the first try, through a proxy, and under a private authority."""

import base64
import json
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from tests.support import dialects as twins
from tests.support.cluster import evalmill, free_port
from tests.support.needs import ROOT, need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

HOST, PASSWORD, KEY = "hosted.invalid", "hunter2-hunter2", "sk-a-hosted-key"
NO_PROXIES = dict.fromkeys(("https_proxy", "all_proxy", "no_proxy", "NO_PROXY", "ALL_PROXY"))


def run(folder, model, **env):
    need_program("bwrap")
    (folder / "sweep.toml").write_text(f'benchmark = "starter"\nlimit = 2\n{model}')
    return evalmill("run", "sweep.toml", "--sandbox", "local", "--json", cwd=folder, env=env)


@pytest.fixture(autouse=True)
def _no_other_proxy(monkeypatch):
    for name in (*NO_PROXIES, "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)


def test_the_manuals_example_works_and_what_was_left_out_is_recorded(tmp_path):
    page = (ROOT / "docs" / "hosted-api.md").read_text()
    table = re.search(r"```toml\n.*?(\[model\].*?)```", page, re.DOTALL)[1]
    with twins.OpenAIReasoning(answer="def f(): ...", thinking="Hm.", context=99999) as twin:
        table = table.replace(twin.hosted_url, twin.url)
        done = run(tmp_path, table, OPENAI_API_KEY=twin.key)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    (cell,) = report["cells"]
    assert cell["runs"]["done"] == 2
    assert cell["settings"]["sent"].keys() == {
        "max_completion_tokens",
        "seed",
        "stream",
        "stream_options",
    }
    assert "refuses temperature" in done.stderr
    assert "refuses temperature" in " ".join(report["notes"])


def test_an_azure_url_works_as_its_portal_shows_it(tmp_path):
    with twins.AzureDeployment(answer="def f(): ...") as twin:
        url = twin.url.partition("?")[0] + "/chat/completions?api-version=2025-01-01-preview"
        table = f'[model]\nname = "{twin.model}"\nurl = "{url}"\napi_key_env = "KEY"'
        done = run(tmp_path, table, KEY=twin.key)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["cells"][0]["runs"]["done"] == 2


class Tunnel(socketserver.StreamRequestHandler):
    """It leads only to the scripted server, whatever host is asked for."""

    rbufsize = 0

    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().rstrip(), b""))
        if base64.b64encode(f"me:{PASSWORD}".encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", self.server.target)) as there:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {there: self.connection, self.connection: there}
            while ready := select.select(list(other), [], [], 60)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


@pytest.fixture
def behind_a_proxy(tmp_path):
    """The proxy's address, the authority's file, and the server."""
    pem, key = tmp_path / "authority.pem", tmp_path / "key.pem"
    made = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", pem]
    names = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST},IP:127.0.0.1"]
    subprocess.run([need_program("openssl"), *made, *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, key)
    with (
        ScriptedModel("def f(): ...", ssl=context, api_key=KEY) as model,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy,
    ):
        proxy.target, proxy.daemon_threads = model.port, True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}", str(pem), model
        proxy.shutdown()


def table_for(url):
    return f'[model]\nname = "scripted"\nurl = "{url}"\napi_key_env = "KEY"'


def test_each_error_on_the_way_says_how_and_then_it_works(tmp_path, behind_a_proxy):
    proxy, authority, model = behind_a_proxy
    table, right = table_for(f"https://{HOST}/v1"), f"http://me:{PASSWORD}@{proxy}"
    for address, told in [
        (f"http://me:{PASSWORD}@127.0.0.1:{free_port()}", "the proxy cannot be reached"),
        (f"http://me:not-{PASSWORD}@{proxy}", "answered 407.*check HTTPS_PROXY"),
        (f"socks5://me:{PASSWORD}@{proxy}", "not the URL of an HTTP proxy"),
        (right, "not trusted.*SSL_CERT_FILE"),
    ]:
        done = run(tmp_path, table, KEY=KEY, HTTPS_PROXY=address)
        assert (done.returncode, PASSWORD in done.stderr) == (2, False)
        assert re.search(told, " ".join(done.stderr.split())), done.stderr
    done = run(tmp_path, table, KEY=KEY, HTTPS_PROXY=right, SSL_CERT_FILE=authority)
    assert (done.returncode, model.count) == (0, 2), done.stderr
    assert PASSWORD.encode() not in (tmp_path / "sweep.db").read_bytes()


def test_no_proxy_is_obeyed_and_plain_http_goes_direct(tmp_path, behind_a_proxy):
    _, authority, model = behind_a_proxy
    dead = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), f"http://127.0.0.1:{free_port()}")
    env = {"KEY": KEY, "SSL_CERT_FILE": authority, **dead}
    assert run(tmp_path, table_for(model.url), NO_PROXY="127.0.0.1", **env).returncode == 0
    (tmp_path / "sweep.db").unlink()
    with ScriptedModel("def f(): ...") as plain:
        assert run(tmp_path, table_for(plain.url), **env).returncode == 0
