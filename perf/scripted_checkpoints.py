"""Sweep files of a training run that never was, for pictures of the page.

A script stands in for the model. It answers with a problem's reference, spoilt more rarely at each
step, and `evalmill run` grades that as any reply.
"""

import ast
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from evalmill.benchmarks.loading import load_benchmark
from evalmill.benchmarks.problem import Problem
from tests.support.scripted_model import Request, ScriptedModel

BENCHMARKS = ("humaneval+", "mbpp+")
SKILLS = {1000: -0.3, 2000: 0.2, 3000: 0.5, 4000: 0.68, 5000: 0.66}


def evaluate_checkpoints(folder: Path) -> list[Path]:
    problems = [problem for name in BENCHMARKS for problem in load_benchmark(name).problems]
    for step in SKILLS:
        with ScriptedModel(_script(problems, step)) as model:
            flags = [
                *("--model-url", model.url, "--samples", 3, "--name", "Scripted checkpoints"),
                *("--label", f"scripted-{step}", "--step", step, "--out", folder / f"{step}.db"),
                *(word for name in BENCHMARKS for word in ("--benchmark", name)),
            ]
            command = [sys.executable, "-m", "evalmill_cli", "run", *map(str, flags)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return [folder / f"{step}.db" for step in SKILLS]


def _script(problems: list[Problem], step: int) -> Callable[[Request], str]:
    def reply(request: Request) -> str:
        problem = next(each for each in problems if each.prompt.strip() in request.prompt)
        hardness = random.Random(problem.task_id).gauss(0, 1)
        hardness += random.Random(f"{problem.task_id} {step}").gauss(0, 0.2)
        hardness += random.Random(f"{request.seed} {step}").gauss(0, 0.15)
        code = _without_docstrings(problem.reference)
        if hardness > SKILLS[step]:
            code = code.replace(" == ", " != ", 1) if " == " in code else problem.placeholder
        return f"# Scripted, with seed {request.seed}.\n{code}"

    return reply


def _without_docstrings(code: str) -> str:
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) and node.body[1:]:
            del node.body[0]
    return ast.unparse(tree)
