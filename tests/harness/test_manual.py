import re
import tomllib

import pytest

from evalmill.assembly import models_named
from evalmill.settings import HarnessSettings
from tests.support.needs import ROOT, need_program


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["library.md", "validators.md", "pipelines.md"])
def test_the_python_examples_hold(page, tmp_path, monkeypatch):
    need_program("bwrap")
    monkeypatch.chdir(tmp_path)
    assert blocks(page, "python")
    for code in blocks(page, "python"):
        assert "\nassert " in code
        exec(compile(code, page, "exec"), {"__name__": "__main__"})


def test_the_sweep_examples_are_accepted():
    tables = map(tomllib.loads, blocks("validators.md", "toml"))
    harnesses = [HarnessSettings(**table.get("harness", table)) for table in tables]
    for settings in harnesses:
        models_named(settings)
    assert sorted(len(settings.validators) for settings in harnesses) == [1, 4]
