"""A small real model behind `evalmill serve`."""

import importlib.util
import re
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.needs import need

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def need_cpu_engine():
    need(importlib.util.find_spec("xllamacpp"), "the cpu extra")


def need_small_model():
    """Its folder in Hugging Face's cache."""
    need_cpu_engine()
    from evalmill.errors import EvalmillError
    from evalmill_cli.serve.checkpoint import find_folder

    try:
        return find_folder(SMALL_MODEL, weights=True)
    except EvalmillError as error:
        need(False, f"{SMALL_MODEL} ({error})")


@contextmanager
def served(model, *flags, log, env=None):
    """The process and its URL, once it says that it serves."""
    command = [sys.executable, "-m", "evalmill_cli", "serve", str(model), "--port", "0", *flags]
    with log.open("wb") as output:
        process = subprocess.Popen([*command, "--engine", "cpu"], stderr=output, env=env)
    try:
        while not (found := re.search(r"Serving .* at (\S+) on", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.1)
        yield process, found[1]
    finally:
        process.kill()
        process.wait()
