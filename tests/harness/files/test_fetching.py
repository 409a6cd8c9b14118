import socketserver
import threading
from contextlib import contextmanager

import pytest

from evalmill.files.fetching import fetch


@contextmanager
def answering(word):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(word), word))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("variables", "public", "answers"),
    [
        ({"http_proxy": "http://{proxy}"}, True, b"proxy"),
        ({"http_proxy": "{proxy}"}, True, b"proxy"),
        ({"all_proxy": "http://{proxy}"}, True, b"proxy"),
        ({"http_proxy": "{proxy}", "no_proxy": "{server}"}, True, b"server"),
        ({"http_proxy": "{proxy}", "no_proxy": "127.0.0.1"}, True, b"server"),
        ({"http_proxy": "{proxy}"}, False, b"server"),
    ],
)
def test_proxy_variables_are_followed_except_with_a_token_in_the_clear(
    monkeypatch, variables, public, answers
):
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with answering(b"proxy") as proxy, answering(b"server") as server:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy=proxy, server=server))
        assert fetch(f"http://{server}/", silence=30, public=public) == (200, answers)
