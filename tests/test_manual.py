"""The README, and what holds for every page."""

import re
import shlex
import subprocess
import sys
import tomllib
from typing import get_args

import pytest

from evalmill_scheduler.protocol.endpoints import read_endpoints
from evalmill_scheduler.protocol.messages import FailureCause
from tests.support.in_process import evalmill
from tests.support.needs import ROOT
from tests.support.sweep_text import sweep_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_readmes_program_runs():
    names = {}
    exec(example("README.md", "python"), names)
    assert names["result"].output == "42"


def test_the_readmes_sweep_has_two_cells():
    text = example("README.md", "toml")
    assert len(sweep_of(text.replace(tomllib.loads(text)["benchmark"], "starter")).cells) == 2


@pytest.mark.parametrize(
    ("page", "cells"), [("docs/methods.md", 19), ("examples/methods.toml", 16)]
)
def test_the_sweeps_of_every_method_are_valid(page, cells):
    text = example(page, "toml") if page.endswith(".md") else (ROOT / page).read_text()
    sweep = sweep_of(text.replace(tomllib.loads(text)["benchmark"], "starter"))
    assert (len(sweep.cells), sweep.warnings) == (cells, ())


def test_the_first_sweep_is_the_demos_and_makes_the_runs_stated():
    text = example("docs/start.md", "toml")
    demo = tomllib.loads((ROOT / "examples/demo.toml").read_text())
    assert {**tomllib.loads(text), "name": "demo"} == demo
    assert f"makes {sweep_of(text).runs} **runs**" in (ROOT / "docs/start.md").read_text()


@pytest.mark.slow
def test_the_sweep_for_ones_own_server_is_valid(datasets):
    sweep = sweep_of(example("docs/running.md", "toml"))
    assert [cell.benchmark.name for cell in sweep.cells] == ["humaneval+", "mbpp+"]
    assert sweep.warnings == ()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["running.md", "sweeps.md", "start.md", "cluster.md"])
def test_the_one_line_command_is_valid(page, datasets):
    text = (ROOT / "docs" / page).read_text().replace("\\\n", "")
    words = shlex.split(re.search(r"^evalmill (?:run|submit) (--.*)", text, re.MULTILINE)[1])
    words = [word for word in words if word != "--watch"]
    assert "runs" in evalmill("run", *words, "--model", "policy", "--dry-run").stdout


def test_the_endpoints_example_is_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "key")
    (tmp_path / "e.toml").write_text(example("docs/cluster.md", "toml"))
    assert [each.max_concurrent for each in read_endpoints(tmp_path / "e.toml").all] == [512]


def test_operations_has_every_cause_of_failure():
    page = (ROOT / "docs/operations.md").read_text()
    assert [cause for cause in get_args(FailureCause) if f"| `{cause}` |" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().split("\n## Docs\n")[1]
    listed = re.findall(r"\]\(docs/([^)]*)\)", index)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_scripts_and_source_files_named_exist():
    text = "".join(page.read_text() for page in PAGES)
    folders = "sandbox|harness|scheduler|workers|cli|tests|perf|benchmarks|deploy|examples"
    files = re.findall(rf"[` ]((?:{folders})/[\w/.-]+\.\w+)", text)
    modules = [name.replace(".", "/") for name in re.findall(r"python -m (\w+\.[\w.]+)", text)]
    assert files
    assert modules
    files += [f"{name}/__main__.py" if (ROOT / name).is_dir() else f"{name}.py" for name in modules]
    assert [name for name in files if not (ROOT / name).exists()] == []


def test_the_map_has_each_packages_folders():
    table = (ROOT / "docs/internals.md").read_text().split("| Folder | Holds |")[1].split("\n\n")[0]
    mapped = set()
    for bold, name in re.findall(r"(\*\*)?`([\w/]+/)`", "".join(re.findall(r"\n\|[^|]*", table))):
        if bold:
            package = ROOT / name
        else:
            mapped.add(package / name)
    folders = {path for path in ROOT.glob("[!.]*/evalmill*/[!_.]*") if path.is_dir()}
    assert mapped == folders


def test_help_loads_no_heavy_library():
    heavy = {"celery", "redis", "evalplus", "docker", "fastapi", "numpy", "scipy", "pydantic"}
    argv = [sys.executable, "-X", "importtime", "-m", "evalmill_cli", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded & heavy == set()
