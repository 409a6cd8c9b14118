import sys

import pytest

from evalmill.errors import InputError
from evalmill_cli.tracking.sending import checked
from tests.support.cluster import free_port
from tests.support.in_process import evalmill

COMMANDS = [
    ["run", "no.toml"],
    ["report", "no.db"],
    ["watch", "x"],
    ["submit", "no.toml", "--watch"],
]


@pytest.fixture(autouse=True)
def _no_scheduler(monkeypatch):
    monkeypatch.setenv("EVALMILL_URL", f"http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_an_unknown_tracker_is_the_first_error(command):
    assert 'Did you mean "mlflow"?' in evalmill(*command, "--track", "mlfow", status=2).stderr


def test_a_missing_extra_is_named_even_beside_wandbs_own_folder(tmp_path, monkeypatch):
    (tmp_path / "wandb").mkdir()
    monkeypatch.delitem(sys.modules, "wandb", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    with pytest.raises(InputError, match=r"pip install 'evalmill\[wandb\]'"):
        checked(["wandb"])


def test_submit_cannot_track_what_it_does_not_watch():
    assert "needs --watch" in evalmill("submit", "no.toml", "--track", "wandb", status=2).stderr
