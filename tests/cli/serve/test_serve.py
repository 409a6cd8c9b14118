import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import psutil
import pytest
from typer.testing import CliRunner

from evalmill.errors import EvalmillError, InputError
from evalmill.model import ModelAgent, TransportFault
from evalmill.model.server import ModelServer
from evalmill_cli.main import build_app
from evalmill_cli.serve import cpu, gpu
from tests.support.cluster import DIRECT, until
from tests.support.real_model import need_cpu_engine, served
from tests.support.tiny_model import write_tiny_model


@pytest.fixture
def tiny(tmp_path):
    need_cpu_engine()
    write_tiny_model(tmp_path / "tiny")
    return tmp_path / "tiny"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Installs programs on an otherwise empty PATH. Starting one prints its command instead."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "vllm", None)
    monkeypatch.setattr(os, "execv", lambda _, command: print(json.dumps(command[1:])))

    def install(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    install("nvidia-smi", "echo 'GPU 0: A card'")
    return install


def serve(*arguments):
    return CliRunner().invoke(build_app(), ["serve", *arguments], catch_exceptions=False)


def run(*arguments):
    command = [sys.executable, "-m", "evalmill_cli", "serve", "--engine", "cpu", "--port", "0"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=120)


def test_with_a_gpu_it_becomes_vllm_on_loopback(machine):
    machine("vllm")
    result = serve("a/b", "--port", "0", "--context", "512", "--slots", "4", "--", "-tp", "2")
    command = json.loads(result.stdout)
    assert int(command.pop(5)) > 0
    assert " ".join(command) == (
        "serve a/b --host 127.0.0.1 --port --generation-config vllm "
        "--max-model-len 512 --max-num-seqs 4 -tp 2"
    )
    assert "warning" not in result.stderr


@pytest.mark.parametrize("key", ["", "hunter2"])
def test_an_open_address_warns_unless_it_has_a_key(machine, monkeypatch, key):
    machine("vllm")
    monkeypatch.setenv("VLLM_API_KEY", key)
    result = serve("a/b", "--port", "0", "--host", "0.0.0.0")
    assert ("Set VLLM_API_KEY" in result.stderr) == (not key)
    assert "hunter2" not in result.output


def test_a_gpu_without_vllm_says_what_to_install(machine):
    with pytest.raises(InputError, match=r"evalmill\[vllm\].*evalmill\[cpu\].*--engine cpu"):
        serve("a/b", "--port", "0")


def test_the_cpu_without_its_engine_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(InputError, match=r"evalmill\[cpu\]"):
        serve("a/b", "--port", "0", "--engine", "cpu")


def test_an_engine_that_lacks_a_system_library_says_so_before_any_download(tmp_path, monkeypatch):
    need_cpu_engine()
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "xllamacpp", raising=False)
    monkeypatch.setenv("GOMP_SPINCOUNT", "1")
    with pytest.raises(EvalmillError, match="apt-get install libgomp1"):
        serve(str(tmp_path / "absent"), "--port", "0", "--engine", "cpu")


@pytest.mark.parametrize("script", ["exit 9", "echo 'No devices found.'"])
def test_a_driver_without_a_card_is_no_gpu(machine, script):
    machine("nvidia-smi", script)
    assert not gpu.has_gpu()


def test_a_hidden_gpu_is_no_gpu(machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not gpu.has_gpu()


def test_a_port_in_use_is_refused_before_any_download():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match=r"in use.*another --port"),
    ):
        serve("a/b", "--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a/b", "--engine", "cpu", "--", "--dtype", "half"], "Remove --dtype"),
        (["a/b", "--engine", "cpu", "--slots", "257"], "at most 256 slots"),
        (["a/b", "--engine", "vllm", "--threads", "2"], "for the CPU engine"),
        (["a/b", "--engine", "vllm", "--no-quantize"], "for the CPU engine"),
        (["--", "--dtype", "half"], "The model comes first"),
    ],
)
def test_flags_that_cannot_apply_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        serve("--port", "0", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        ("gone.gguf", None, 2, "There is no file"),
        ("gone/folder", None, 2, "neither a folder nor a name"),
        ("model.safetensors", b"weights", 2, "not a GGUF file"),
        ("half.gguf", b"GGUF\x03\0\0\0", 1, "could not start"),
    ],
)
def test_what_is_no_model_gets_one_clear_error(tmp_path, name, content, status, message):
    need_cpu_engine()
    if content:
        (tmp_path / name).write_bytes(content)
    result = run(str(tmp_path / name))
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)
    assert message in result.stderr.splitlines()[-1]


# The first failure starts llama.cpp's thread that prints. It then has to wait for a busy core.
STARVED_LOG = """
import contextlib, hashlib, os, threading
from evalmill_cli.main import main
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
with contextlib.suppress(SystemExit): main()
for thread in {*map(int, os.listdir("/proc/self/task"))} - {os.getpid()}:
    os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))
    os.setpriority(os.PRIO_PROCESS, thread, 19)
threading.Thread(target=hashlib.pbkdf2_hmac, args=["sha1", b"", b"", 10**8], daemon=True).start()
for _ in range(10):
    with contextlib.suppress(SystemExit): main()
os._exit(0)
"""


@pytest.mark.slow
def test_the_engines_reason_is_above_the_error_however_slow_its_log_is(tmp_path):
    need_cpu_engine()
    (tmp_path / "half.gguf").write_bytes(b"GGUF\x03\0\0\0")
    arguments = ["serve", "--engine", "cpu", "--port", "0", str(tmp_path / "half.gguf")]
    command = [sys.executable, "-c", STARVED_LOG, *arguments]
    said = subprocess.run(command, capture_output=True, text=True, timeout=120).stderr
    *reasons, rest = re.split(r"(?m)^error: .*its reason is above.*\n", said)
    lines = [reason.count("\n") for reason in reasons]
    assert lines[0] > 0
    assert (lines, rest) == ([lines[0]] * 11, "")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_it_serves_on_loopback_alone_and_stops_with_requests_in_flight(tiny, tmp_path, stop):
    with served(tiny, "--threads", "1", log=tmp_path / "log") as (process, url):
        running = psutil.Process(process.pid)
        assert [each.laddr.ip for each in running.net_connections()] == ["127.0.0.1"]
        assert running.children() == []
        async with ModelServer(url) as server:
            [model] = (await server.models()).models
        assert (model.name, model.max_model_len) == (str(tiny), 4096)

        def requests_queue():
            states = [each.status for each in running.net_connections()]
            return states.count(psutil.CONN_ESTABLISHED) > cpu.SLOTS

        body = {"grammar": 'root ::= "a" root'}
        endless = ModelAgent(model.name, url, max_tokens=4000, extra_body=body, retries=0)
        streamed = {**body, "prompt": "Go on.", "max_tokens": 4000, "stream": True}
        async with (
            httpx.AsyncClient(**DIRECT) as http,
            http.stream("POST", f"{url}/completions", json=streamed) as reply,
        ):
            lines = reply.aiter_lines()
            assert '"text":"a"' in await anext(lines)
            asking = asyncio.gather(*(endless("Go on.") for _ in range(50)), return_exceptions=True)
            await asyncio.to_thread(until, requests_queue, "more requests than slots")
            process.send_signal(stop)
            outcomes = await asking
        assert any(isinstance(outcome, TransportFault) for outcome in outcomes)
        assert process.wait(60) == 0
    assert "Traceback" not in (tmp_path / "log").read_text()
