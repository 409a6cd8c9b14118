"""The README, and what holds for every page."""

import re
import subprocess
import sys
import tomllib
from typing import get_args

import pytest

from evalmill_scheduler.protocol.endpoints import read_endpoints
from evalmill_scheduler.protocol.messages import FailureCause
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


def test_help_loads_no_heavy_library():
    heavy = {"celery", "redis", "evalplus", "docker", "fastapi", "numpy", "scipy", "pydantic"}
    argv = [sys.executable, "-X", "importtime", "-m", "evalmill_cli", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded & heavy == set()
