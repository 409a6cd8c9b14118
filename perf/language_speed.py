"""`evalmill grade` in Docker against each language's plain commands under bubblewrap.

    python perf/language_speed.py DATA --work FOLDER [--side plain] [LANGUAGE ...]

Results are kept in FOLDER, so the sides can be measured at different times. docs/measurements.md
has the method.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from grading_meter import measure
from jail import jail
from language_agreement import Published, humanevalpack, multipl_e
from other_agreement import rows_of

from evalmill.languages import language_name, language_named
from evalmill_sandbox.building import PREFIX
from evalmill_sandbox.building.folders import environments_folder, ready_folder
from evalmill_sandbox.building.target import Target
from evalmill_sandbox.environments import environment_named

TARGETS = {"cpp": 4, "java": 5, "typescript": 8}
COPIES = 5
_CLASSES = f"-cp '{PREFIX}/debian/usr/share/java/*:.'"
# The file that a program is saved as, and what then builds and runs it.
PLAIN = {
    "cpp": ("a.cpp", "g++ -std=c++17 a.cpp -o a && ./a"),
    "java": (
        "Problem.java",
        f"javac -encoding UTF8 {_CLASSES} *.java && java -ea {_CLASSES} Problem",
    ),
    "typescript": ("a.ts", "tsc --target esnext a.ts && node a.js"),
    "javascript": ("a.js", "node a.js"),
    "rust": ("a.rs", "rustc a.rs -o a && ./a"),
    "go": ("a_test.go", "go test a_test.go"),
    "bash": ("a.sh", "bash a.sh"),
}


def sets_in(data: Path) -> dict[str, Published]:
    """Go has no published programs, so it has HumanEvalPack's right solutions."""
    found = {language_name(each.name): each for each in multipl_e(data / "multipl-e")}
    packs = humanevalpack(data / "humanevalpack")
    return found | {"go": next(each for each in packs if each.name.startswith("go,"))}


def whole_program(problem: dict[str, Any], sample: dict[str, Any]) -> str:
    if "test_setup" in problem:
        code = sample["solution"]
        own = [line for line in code.partition("\nfunc ")[0].split() if line.startswith('"')]
        setup = [line for line in problem["test_setup"].splitlines() if line.strip() not in own]
        whole = "\n".join([*setup, code, problem["test"]])
        used = re.findall(r"(?m)^[^/\n]*\b(fmt|math|sort|strconv|strings)\.[A-Z]", whole)
        more = "".join(f'; import "{name}"' for name in set(used) if f'"{name}"' not in whole)
        return whole.replace("package main", f"package main{more}", 1)
    if "solution" in sample:
        lacks_brace = sample["solution"].count("{") > sample["solution"].count("}")
        return f"{sample['solution']}\n{problem['tests'][0 if lacks_brace else 1 :]}"
    return f"{problem['prompt']}{sample['completion']}\n{problem['tests']}"


def plain(language: str, each: Published, work: Path, jobs: int) -> dict[str, Any]:
    """With the same packages, as they come. Go keeps its build cache, warmed beforehand."""
    environment = environment_named(language)
    assert environment.toolchain is not None
    bare = replace(environment, toolchain=replace(environment.toolchain, setup=None))
    folder = ready_folder(bare, Target.here(), print).path
    (home := work / "home").mkdir(exist_ok=True)
    variables = {
        "PATH": f"{PREFIX}/bin:{home}/bin",
        "HOME": str(home),
        "CONDA_PREFIX": PREFIX,
        "GOROOT": f"{PREFIX}/go",
        "GOPATH": f"{PREFIX}/debian/usr/share/gocode",
        "GO111MODULE": "off",
        "CGO_ENABLED": "0",
    }
    (home / "bin").mkdir(exist_ok=True)
    if not (linker := home / "bin/cc").is_symlink():
        linker.symlink_to(f"{PREFIX}/bin/x86_64-conda-linux-gnu-gcc")
    file, command = PLAIN[language]
    walls = [*jail(home), "--tmpfs", "/opt", "--ro-bind", str(folder), PREFIX]
    if language == "bash":
        walls += ["--ro-bind", "/dev/null", f"{PREFIX}/bin/bc"]
    walls += ["--clearenv", *(w for pair in variables.items() for w in ("--setenv", *pair))]
    problems = {row.get("name") or row["task_id"]: row for row in rows_of(each.problems)}

    def passes(sample: dict[str, Any]) -> bool:
        with tempfile.TemporaryDirectory(dir=home) as own:
            Path(own, file).write_text(whole_program(problems[sample["task_id"]], sample))
            words = [*walls, "--chdir", own, "/bin/sh", "-c", command]
            return not subprocess.run(words, capture_output=True, timeout=300).returncode

    samples = [sample for sample, _ in each.samples]
    passes(samples[0])
    began = time.monotonic()
    with ThreadPoolExecutor(jobs) as threads:
        passed = sum(threads.map(passes, samples))
    return {"seconds": time.monotonic() - began, "passed": passed}


def _inside(program: str, line: str) -> str:
    return re.sub(r"(?m)^(?:fn|func) .*\{\n", lambda head: head[0] + line, program, count=1)


def evalmill(language: str, each: Published, work: Path, jobs: int, copies: int) -> dict[str, Any]:
    """The whole command. Each copy has a comment of its own in its code.

    No verdict is cached. What the references showed is, since the other side runs none.
    """
    rows = []
    for copy in range(copies):
        for sample, _ in each.samples:
            key = "completion" if "completion" in sample else "solution"
            line = f"    {language_named(language).comment} {copy}\n"
            rows.append(
                {
                    **sample,
                    key: line + sample[key] if key == "completion" else _inside(sample[key], line),
                }
            )
    (file := work / "samples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    cache, verdicts = work / "cache", work / "verdicts.jsonl"
    for path in (*cache.glob("verdicts*"), *cache.glob("grading-costs*"), verdicts):
        path.unlink(missing_ok=True)
    command = [sys.executable, "-m", "evalmill_cli", "grade", str(file), "--sandbox=docker"]
    command += [f"--benchmark={each.problems}", f"--jobs={jobs}", f"--verdicts={verdicts}"]
    folders = {"EVALMILL_CACHE": str(cache), "EVALMILL_ENVIRONMENTS": str(environments_folder())}
    seconds = measure([*command, *each.flags], os.environ | folders).seconds
    lines = list(map(json.loads, verdicts.read_text().splitlines()))
    slow = sorted({line["task_id"] for line in lines if line["kind"] in ("timeout", "memory")})
    return {"seconds": seconds, "passed": sum(line["plus"] for line in lines), "slow": slow}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("languages", nargs="*", default=list(PLAIN))
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--side", choices=["plain", "evalmill"])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    (work := options.work.resolve()).mkdir(parents=True, exist_ok=True)
    sets = sets_in(options.data.resolve())
    print(
        f"| Language | Programs | Pass | Plain | evalmill | Ratio | × {COPIES} | Ratio | Target |"
    )
    print("|---|" + "--:|" * 8)
    for language in options.languages:
        each, kept = sets[language], work / f"{language}.json"
        results = json.loads(kept.read_text()) if kept.exists() else {}
        if "slow" not in results or options.side != "plain":
            # This also makes the image. What runs to a limit takes as long whoever grades it.
            trial = [
                pair for pair in each.samples if pair[0]["task_id"] not in results.get("slow", ())
            ]
            slow = evalmill(language, replace(each, samples=trial), work, options.jobs, 1)["slow"]
            results.setdefault("slow", slow)
        quick = [pair for pair in each.samples if pair[0]["task_id"] not in results["slow"]]
        each = replace(each, samples=quick)
        if options.side != "evalmill":
            results["plain"] = plain(language, each, work, options.jobs)
        for copies in (1, COPIES) if options.side != "plain" else ():
            results[str(copies)] = evalmill(language, each, work, options.jobs, copies)
        kept.write_text(json.dumps(results))
        if {"plain", "1"} <= results.keys():
            theirs, once, more = (results[key]["seconds"] for key in ("plain", "1", str(COPIES)))
            print(
                f"| {language} | {len(quick)} | {results['plain']['passed']}, "
                f"{results['1']['passed']} | {theirs:.1f} s | {once:.1f} s | "
                f"{theirs / once:.1f}× | {more:.1f} s | {COPIES * theirs / more:.1f}× | "
                f"{TARGETS.get(language, 1)}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
