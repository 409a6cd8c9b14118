import os
import subprocess
import sys
from pathlib import Path

import pytest

from evalmill import graph
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow


def test_a_wrong_edge_fails_mypy(tmp_path):
    source = Path(graph.__file__).read_text()
    edge = "        return Decide()\n"
    assert source.count(edge) == 1
    (tmp_path / "right.py").write_text(source)
    (tmp_path / "wrong.py").write_text(source.replace(edge, "        return Repair()\n"))
    checked = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--strict",
            "--follow-imports=silent",
            "right.py",
            "wrong.py",
        ],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT / "harness")},
        capture_output=True,
        text=True,
    )
    (error,) = [line for line in checked.stdout.splitlines() if "error:" in line]
    line = source[: source.index(edge)].count("\n") + 1
    assert error.startswith(f"wrong.py:{line}: ")
    assert 'got "Repair", expected "Decide"' in error


def test_the_manuals_diagram_is_the_graph():
    printed = subprocess.check_output([sys.executable, "-m", "evalmill_cli", "graph"], text=True)
    assert "Repair --> Generate" in printed
    assert f"```mermaid\n{printed}```" in (ROOT / "docs/library.md").read_text()
