"""Other tools on the same problems, replies, server and cores. Each side is timed whole."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from perf.cluster.replay import SLOTS, replaying
from perf.cluster.stage import Stage
from perf.jail import jail

SAMPLES, REPLY_SECONDS = 5, 1.0
_CORES = len(os.sched_getaffinity(0))
# Inspect holds a container while it waits for the reply, so its default of two a core is too few.
_CONTAINERS = 8 * _CORES


def ours(stage: Stage) -> dict[str, float]:
    stage.warm_up()
    return stage.run_here("ours", SAMPLES, REPLY_SECONDS)


def evalplus(stage: Stage) -> dict[str, float]:
    """Its reference outputs are computed beforehand, as ours are."""
    folder = stage.folder("evalplus")
    settings = {
        "HUMANEVAL_OVERRIDE_PATH": str(_problems_file(stage, folder)),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    jailed = jail(folder)
    references = (
        "import evalplus.codegen, evalplus.provider.openai; from evalplus.evaluate import *;"
        "get_groundtruth(get_human_eval_plus(), get_human_eval_plus_hash(), [])"
    )
    _seconds([*jailed, sys.executable, "-c", references], folder, settings)
    with replaying(stage.data, REPLY_SECONDS) as server:
        generate = [sys.executable, "-m", "evalplus.codegen", "scripted", "humaneval"]
        generate += ["--backend", "openai", "--base_url", server.url, "--root", folder]
        generate += ["--n_samples", SAMPLES, "--temperature", 0.8]
        generating = _seconds(generate, folder, settings)
    samples = folder / "humaneval" / "scripted_openai_temp_0.8.jsonl"
    grade = [*jailed, sys.executable, "-m", "evalplus.evaluate", "humaneval", "--samples", samples]
    grading = _seconds([*grade, "--parallel", _CORES], folder, settings)
    results = json.loads(next(samples.parent.glob("*_eval_results.json")).read_text())["eval"]
    passed = [
        each["base_status"] == each["plus_status"] == "pass"
        for task in results.values()
        for each in task
    ]
    seconds = {"seconds": generating + grading, "generating": generating, "grading": grading}
    return seconds | {"runs": len(passed), "passed": sum(passed)}


def inspect(stage: Stage, program: Path, image: str) -> dict[str, float]:
    folder = stage.folder("inspect")
    flags = ["--sandbox", f"docker:{_compose_file(folder, image)}"]
    flags += ["--max-sandboxes", str(_CONTAINERS), "--max-subprocesses", str(_CONTAINERS)]
    return _inspect(stage, folder, program, flags)


def inspect_local(stage: Stage, program: Path) -> dict[str, float]:
    """No container a sample: Inspect, the models' code and the server share one jail."""
    folder = stage.folder("inspect-local")
    call = f"import sys, {__name__} as rivals; rivals.inside_the_jail(*sys.argv[1:])"
    inside = [sys.executable, "-c", call, stage.data, folder, program]
    settings = {"HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[2])}
    # The tests get the Python that EvalPlus's get, with the same packages.
    settings["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    _seconds([*jail(folder), *inside], folder, settings)
    return dict(json.loads((folder / "result.json").read_text()))


def inside_the_jail(data: str, work: str, program: str) -> None:
    stage = Stage(Path(data), Path(work), "local")
    result = _inspect(stage, stage.work, Path(program), ["--sandbox", "local"])
    (stage.work / "result.json").write_text(json.dumps(result))


def _inspect(stage: Stage, folder: Path, program: Path, flags: list[str]) -> dict[str, float]:
    shutil.copy(Path(__file__).with_name("inspect_task.py"), folder)
    with replaying(stage.data, REPLY_SECONDS) as server:
        command = [program, "eval", "inspect_task.py", "--model", "openai-api/replay/scripted"]
        command += ["-T", f"problems_file={_problems_file(stage, folder)}", "--epochs", SAMPLES]
        command += ["--max-connections", SLOTS, "--display", "none", *flags]
        settings = {"REPLAY_BASE_URL": server.url, "REPLAY_API_KEY": "none"}
        seconds = _seconds(command, folder, settings)
    dump = [program, "log", "dump", "--header-only", next(folder.glob("logs/*.eval"))]
    log = json.loads(subprocess.run(dump, capture_output=True, check=True).stdout)
    if log["status"] != "success":
        raise SystemExit(f"Inspect failed: {log['error']['message']}")
    runs = log["results"]["completed_samples"]
    accuracy = log["results"]["scores"][0]["metrics"]["accuracy"]["value"]
    return {"runs": runs, "seconds": seconds, "passed": round(accuracy * runs)}


def compose(stage: Stage, image: str, runs: int = 64) -> dict[str, float]:
    """Three of the commands that Inspect issues for each sample, with no model and no tests."""
    folder, session = stage.folder("compose"), secrets.token_hex(4)
    file = _compose_file(folder, image)

    def sample(number: int) -> None:
        project = ["docker", "compose", "-f", file, "-p", f"evalmill-speed-{session}-{number}"]
        try:
            _seconds([*project, "up", "--detach", "--wait"], folder, {})
            _seconds([*project, "exec", "-T", "default", "python3", "-c", "pass"], folder, {})
        finally:
            _seconds([*project, "down", "--volumes"], folder, {})

    began = time.monotonic()
    with ThreadPoolExecutor(_CONTAINERS) as pool:
        list(pool.map(sample, range(runs)))
    return {"runs": runs, "seconds": time.monotonic() - began}


def _compose_file(folder: Path, image: str) -> Path:
    """Inspect's default service, with an image that is already here."""
    service = {"image": image, "x-local": True, "command": "tail -f /dev/null", "init": True}
    service |= {"network_mode": "none", "stop_grace_period": "1s"}
    (path := folder / "compose.yaml").write_text(json.dumps({"services": {"default": service}}))
    return path


def _problems_file(stage: Stage, folder: Path) -> Path:
    path = folder / "problems.jsonl"
    path.write_text("".join(f"{json.dumps(problem)}\n" for problem in stage.problems))
    return path


def _seconds(command: list[object], folder: Path, settings: dict[str, str]) -> float:
    words, began = list(map(str, command)), time.monotonic()
    ended = subprocess.run(
        words,
        cwd=folder,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3600,
    )
    if ended.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{(ended.stdout + ended.stderr)[-2000:]}")
    return time.monotonic() - began
