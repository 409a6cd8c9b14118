"""`make demo`: serve a small real model on a free port, and run demo.toml against it."""

import socket
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from contextlib import suppress
from pathlib import Path

EVALMILL = [sys.executable, "-m", "evalmill_cli"]


def wait_until_ready(server: subprocess.Popen[bytes], port: int) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
            return
        time.sleep(0.5)
    sys.exit("The model server did not start. Its message is above.")


def main() -> int:
    sweep = Path(__file__).with_suffix(".toml").read_text()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model = tomllib.loads(sweep)["model"]["name"]
    serve = [*EVALMILL, "serve", model, "--port", str(port), "--engine", "cpu"]
    with subprocess.Popen(serve) as server, tempfile.TemporaryDirectory() as folder:
        try:
            wait_until_ready(server, port)
            toml = Path(folder, "demo.toml")
            toml.write_text(sweep.replace("localhost:8000", f"127.0.0.1:{port}"))
            with subprocess.Popen([*EVALMILL, "run", toml, "--out", "demo.db"]) as run:
                # Ctrl-C reaches it too, and it needs a moment to keep what it has.
                with suppress(KeyboardInterrupt):
                    run.wait()
                if status := run.wait():
                    return status
        except KeyboardInterrupt:
            return 130
        finally:
            server.terminate()
    print("\nTo see every attempt: .venv/bin/evalmill report demo.db --html demo.html")
    return 0


if __name__ == "__main__":
    sys.exit(main())
