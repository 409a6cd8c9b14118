import shutil
import sys

import pytest

from evalmill.plugins import registry
from tests.support.installing import installed

FILES = {
    "mine/__init__.py": "",
    "mine/parts.py": "import os, beside\ndef make(model): return model\n",
    "mine/deep/words.py": "A = 1\n",
    "mine/ask.txt": "Please.",
    "mine/README.md": "",
    "mine/.ipynb_checkpoints/parts.py": "",
    "beside.py": "def later():\n    from further import B\n",
    "further.py": "B = 1\n",
    "stranger.py": "",
    "space/ours/__init__.py": "",
    "space/theirs/__init__.py": "",
}
POINTS = {"agents.mine": "mine.parts:make", "selectors.spaced": "space.ours:make"}


@pytest.fixture
def site(tmp_path):
    for name, text in FILES.items():
        (file := tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    with installed(tmp_path / "site", "mine", POINTS):
        yield tmp_path / "site"


def test_a_plugins_code_is_its_package_and_what_that_imports_from_beside_it(site):
    counted = {}
    for name in FILES:
        before = registry.installed_digests()
        (site / name).write_text(FILES[name] + "# more\n")
        counted[name] = {key for key, _ in registry.installed_digests().items() - before.items()}
    own = ["mine/__init__.py", "mine/parts.py", "mine/deep/words.py", "mine/ask.txt"]
    assert {name: keys for name, keys in counted.items() if keys} == {
        **{name: {"agents.mine"} for name in (*own, "beside.py", "further.py")},
        "space/ours/__init__.py": {"selectors.spaced"},
    }
    assert "mine" not in sys.modules


def test_the_same_code_elsewhere_has_the_same_digest(site, tmp_path):
    here = registry.installed_digests(POINTS)
    shutil.copytree(site, tmp_path / "other")
    with installed(tmp_path / "other", "mine", POINTS):
        assert registry.installed_digests(POINTS) == here != {}


def test_a_process_knows_the_code_that_it_loaded_and_not_a_later_edit(site):
    before = registry.installed_digests(["agents.mine"])
    registry.load("agents", "mine")
    registry.load("strategies", "feedback")
    (site / "further.py").write_text("B = 2\n")
    assert registry.loaded_digests() == before != registry.installed_digests(["agents.mine"])
