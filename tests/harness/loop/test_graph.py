import re
import subprocess
import sys
from pathlib import Path

import pytest

from evalmill.loop import graph
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow


def test_a_wrong_edge_fails_mypy(tmp_path):
    source = Path(graph.__file__).read_text()
    edge = "        return Decide()\n"
    assert source.count(edge) == 1
    (tmp_path / "right.py").write_text(source)
    (tmp_path / "wrong.py").write_text(source.replace(edge, "        return Repair()\n"))
    # Only the graph's library is read: checking all that it imports is slow.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\nignore_missing_imports = True\n"
        "[mypy-pydantic_graph.*]\nfollow_imports = silent\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "right.py", "wrong.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    right, wrong = (
        set(re.findall(rf"^{name}\.py:(\d+: error: .*)", checked.stdout, re.MULTILINE))
        for name in ("right", "wrong")
    )
    (error,) = wrong - right
    line = source[: source.index(edge)].count("\n") + 1
    assert error.startswith(f"{line}: ")
    assert 'got "Repair", expected "Decide"' in error


def test_the_manuals_diagram_is_the_graph():
    printed = subprocess.check_output([sys.executable, "-m", "evalmill_cli", "graph"], text=True)
    assert "Validate --> Decide" in printed
    assert f"```mermaid\n{printed}```" in (ROOT / "docs/library.md").read_text()
