"""`evalmill serve`"""

import os
from typing import Annotated, Literal

import typer

from evalmill.errors import InputError
from evalmill_cli.terminal import say, warn


def serve(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A name on Hugging Face, a folder or a GGUF file."),
    ],
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- VLLM_FLAGS]", help="Passed to `vllm serve` as they are."),
    ] = None,
    engine: Annotated[
        Literal["auto", "vllm", "cpu"],
        typer.Option(help="auto is vLLM where there is an NVIDIA GPU, or else the CPU."),
    ] = "auto",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    context: Annotated[
        int | None,
        typer.Option(
            min=256,
            max=1 << 24,
            metavar="TOKENS",
            help="For a prompt and its reply. By default the model's own, and 4096 on the CPU.",
        ),
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Requests decoded together. By default vLLM's choice, and 8 on the CPU.",
        ),
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(min=1, max=512, metavar="N", help="CPU only. By default one for each core."),
    ] = None,
    quantize: Annotated[
        bool, typer.Option(help="CPU only. 8-bit weights, or else 16-bit and slower.")
    ] = True,
) -> None:
    """Serve a model behind the OpenAI API: with vLLM on a GPU, or else on the CPU."""
    from evalmill_cli.serve import cpu, gpu
    from evalmill_cli.serve.launch import KEY_VARIABLE, ServeOptions, with_free_address

    if not model.strip() or model.startswith("-"):
        raise InputError("The model comes first: evalmill serve owner/model -- VLLM_FLAGS.")
    if engine == "auto":
        engine = "vllm" if not model.lower().endswith(".gguf") and gpu.has_gpu() else "cpu"
    if engine == "cpu" and more:
        raise InputError(f"The CPU engine takes one model and no vLLM flags. Remove {more[0]}.")
    if engine == "vllm" and (threads is not None or not quantize):
        flag = "--threads" if quantize else "--no-quantize"
        raise InputError(f"{flag} is for the CPU engine. Remove it, or add --engine cpu.")

    key = os.environ.get(KEY_VARIABLE) or None
    launch = with_free_address(ServeOptions(model, host, port, context, slots, key))
    if not launch.on_loopback and key is None:
        warn(f"anyone who reaches {launch.url} can use the model. Set {KEY_VARIABLE} to a key.")
    if engine == "cpu":
        cpu.serve_on_cpu(launch, threads=threads, quantize=quantize, notify=say)
    command = gpu.vllm_command(launch, more or ())
    say(f"Starting vLLM, to serve {model} at {launch.url}.")
    os.execv(command[0], command)
