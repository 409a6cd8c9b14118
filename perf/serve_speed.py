"""Tokens a second from `evalmill serve` on the CPU, for several --slots, with every slot in use.

    python perf/serve_speed.py [MODEL] [--slots 1 8 16] [--requests 24]

The requests are the default prompts of the starter benchmark, at temperature 0.8.
"""

import argparse
import asyncio
import itertools
import subprocess
import sys
import time

import psutil

from evalmill.benchmarks import load_benchmark
from evalmill.model.prompts import first_prompt
from evalmill.model.server import ModelServer
from evalmill.reply import Reply
from evalmill.settings import ModelSettings


async def ask_all(url: str, settings: ModelSettings, requests: int, slots: int) -> list[Reply]:
    problems = itertools.islice(itertools.cycle(load_benchmark("starter").problems), requests)
    limit = asyncio.Semaphore(slots)
    async with ModelServer(url) as server:

        async def ask(seed: int, prompt: str) -> Reply:
            async with limit:
                return await server.ask(settings, prompt, seed)

        prompts = [first_prompt(settings, each.prompt, each.entry_point) for each in problems]
        return await asyncio.gather(*itertools.starmap(ask, enumerate(prompts)))


def measure(options: argparse.Namespace, slots: int) -> str:
    command = [sys.executable, "-m", "evalmill_cli", "serve", options.model, "--engine", "cpu"]
    command += ["--port", "0", "--slots", str(slots)]
    command += ["--threads", options.threads] if options.threads else []
    settings = ModelSettings(name=options.model, temperature=0.8, max_tokens=options.max_tokens)
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = "The server did not start."
            for line in process.stderr:
                if line.startswith("Serving"):
                    break
            else:
                sys.exit(line)
            url = line.rpartition(" at ")[2].split()[0]
            started, cpu_before = time.monotonic(), sum(process.cpu_times()[:2])
            replies = asyncio.run(ask_all(url, settings, options.requests, slots))
            seconds, cpu = time.monotonic() - started, sum(process.cpu_times()[:2]) - cpu_before
            memory = process.memory_info().rss
        finally:
            process.terminate()
    read = sum(reply.prompt_tokens for reply in replies)
    written = sum(reply.completion_tokens for reply in replies)
    return (
        f"| {slots} | {read:,} + {written:,} | {written / seconds:.0f} | {written / cpu:.0f} "
        f"| {memory / 1e9:.1f} GB |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--slots", type=int, nargs="+", default=[1, 8, 16])
    parser.add_argument("--requests", type=int, default=24)
    parser.add_argument("--max-tokens", type=int, default=160)
    parser.add_argument("--threads")
    options = parser.parse_args()
    print("| Slots | Prompt + reply tokens | Reply tokens a second | A CPU second | Memory |")
    print("|---|---|---|---|---|")
    for slots in options.slots:
        print(measure(options, slots), flush=True)


if __name__ == "__main__":
    main()
