"""The images hold fewer packages than a full install. A Python with only theirs must be enough."""

import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution

import pytest
from packaging.requirements import Requirement

from tests.support.needs import ROOT
from tests.support.real_model import need_cpu_engine

pytestmark = pytest.mark.slow

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
# Also runs the imports inside functions, which a service might first reach hours after its start.
IMPORT_ALL = """
import ast, importlib, pathlib, pkgutil

def import_all(*names):
    for name in names:
        module = importlib.import_module(name)
        # Its functions run in a box, among an environment's packages.
        if name.startswith("evalmill_sandbox.runner."):
            continue
        # No service makes a DataFrame.
        if name.startswith("evalmill.notebook."):
            continue
        for node in ast.walk(ast.parse(pathlib.Path(module.__file__).read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                exec(ast.unparse(node), {"__package__": module.__package__})
        inside = pkgutil.iter_modules(getattr(module, "__path__", ()), f"{name}.")
        import_all(*(each.name for each in inside))

import evalmill_cli.main
"""


def listed(file):
    lines = (ROOT / "deploy" / file).read_text().splitlines()
    return [Requirement(line) for line in lines if line and line[0] != "#"]


def with_dependencies(requirements):
    found, left = set(), list(requirements)
    while left:
        requirement = left.pop()
        # One that only another Python needs is not installed here.
        with suppress(PackageNotFoundError):
            package = distribution(requirement.name)
            for extra in ("", *requirement.extras):
                if (package.name, extra) not in found:
                    found.add((package.name, extra))
                    for each in map(Requirement, package.requires or ()):
                        if not each.marker or each.marker.evaluate({"extra": extra}):
                            left.append(each)
    return {name for name, _ in found}


def run_with(site, files, program):
    """In a Python that has what the Dockerfile installs from the files, and nothing else."""
    bare = re.findall(
        r"pip install --no-deps (\w+)$", (ROOT / "deploy/Dockerfile").read_text(), re.M
    )
    requirements = [each for file in files for each in listed(file)]
    for package in map(distribution, {"evalmill", *bare, *with_dependencies(requirements)}):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    sources = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    path = [str(site), *(str((ROOT / each).parent) for each in sources)]
    program = f"import sys; sys.path += {path}\n{IMPORT_ALL}\n{program}"
    argv = [sys.executable, "-I", "-S", "-c", program]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def test_the_services_import_all_that_they_use_and_load_the_datasets(tmp_path, datasets):
    checks = PROJECT["project"]["optional-dependencies"]["checks"]
    program = f"""
import_all("evalmill_sandbox", "evalmill", "evalmill_scheduler", "evalmill_workers")
import_all("evalmill_cli.commands.services", "evalmill_cli.checks.redis_check")
import {", ".join(Requirement(each).name for each in checks)}
from evalmill.benchmarks import load_benchmark
print([len(load_benchmark(name).problems) for name in ("humaneval+", "mbpp+")])
"""
    done = run_with(tmp_path, ["requirements.txt"], program)
    assert done.stdout == "[164, 378]\n", done.stderr


def test_the_cpu_model_server_imports_all_that_it_uses_only_with_its_own_packages(tmp_path):
    need_cpu_engine()
    program = 'import_all("evalmill_cli.commands.serve", "evalmill_cli.serve")'
    assert "ModuleNotFoundError" in run_with(tmp_path, ["requirements.txt"], program).stderr
    done = run_with(tmp_path, ["requirements.txt", "requirements-cpu.txt"], program)
    assert done.returncode == 0, done.stderr
