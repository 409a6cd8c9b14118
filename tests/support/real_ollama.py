"""A small real model behind a real Ollama."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from tests.support.cluster import free_port
from tests.support.needs import need_program
from tests.support.real_model import need_small_model

MODEL = "smol"
CONTEXT = 512

_START_SECONDS = 60
# Without one, Ollama may pass the last message to the model bare.
_TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


@contextmanager
def real_ollama(folder, *, context=CONTEXT):
    """The URL, ending in /v1, at which it serves `MODEL`. Its files and log go in `folder`."""
    program = need_program("ollama")
    weights = _weights()
    home = folder / "ollama"
    home.mkdir(parents=True, exist_ok=True)
    port = free_port()
    # Built from nothing, so that no setting or proxy of the developer's applies.
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    recipe = home / "Modelfile"
    # One thread: several wait for each other when the tests' other processes hold the cores.
    recipe.write_text(
        f'FROM "{weights}"\nTEMPLATE """{_TEMPLATE}"""\n'
        f"PARAMETER num_ctx {context}\nPARAMETER num_thread 1\n"
    )
    log = home / "serve.log"
    with log.open("wb") as output:
        process = subprocess.Popen([program, "serve"], stdout=output, stderr=output, env=env)
    try:
        _wait_for(process, port, log)
        command = [program, "create", MODEL, "--file", str(recipe)]
        made = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert made.returncode == 0, made.stderr
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        _stop(process)


def _weights():
    folder = need_small_model()
    from evalmill_cli.serve.conversion import gguf_file

    return gguf_file(folder, quantize=True, notify=lambda _: None)


def _wait_for(process, port, log):
    deadline = time.monotonic() + _START_SECONDS
    while f"Listening on 127.0.0.1:{port}" not in log.read_text():
        assert process.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


def _stop(process):
    """The model runs in a child process, which a killed server would leave behind."""
    children = psutil.Process(process.pid).children() if process.poll() is None else []
    process.kill()
    process.wait()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
