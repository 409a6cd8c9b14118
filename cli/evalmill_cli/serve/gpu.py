"""vLLM, in place of this process, so that its signals and exit status are its own."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence

from evalmill.errors import InputError
from evalmill_cli.serve.launch import ServeOptions

VLLM_MODULE = "vllm.entrypoints.cli.main"


def has_gpu() -> bool:
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        listing = subprocess.run([program, "-L"], capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return listing.stdout.startswith(b"GPU ")


def vllm_command(launch: ServeOptions, more: Sequence[str] = ()) -> list[str]:
    return [*_program(), *vllm_arguments(launch), *more]


def vllm_arguments(launch: ServeOptions) -> list[str]:
    command = ["serve", launch.model, "--host", launch.host]
    # Without the last flag, a model's generation_config.json fills in what a request leaves
    # out, and its max_new_tokens caps every reply.
    command += ["--port", str(launch.port), "--generation-config", "vllm"]
    if launch.context is not None:
        command += ["--max-model-len", str(launch.context)]
    if launch.slots is not None:
        command += ["--max-num-seqs", str(launch.slots)]
    return command


def _program() -> list[str]:
    if importlib.util.find_spec("vllm"):
        # -P: a vllm folder in the working directory is not the one that we just found.
        return [sys.executable, "-P", "-m", VLLM_MODULE]
    if program := shutil.which("vllm"):
        return [program]
    raise InputError(
        "vLLM is not installed. Run `pip install 'evalmill[vllm]'`, "
        "or, for a small model, `pip install 'evalmill[cpu]'` and add --engine cpu."
    )
