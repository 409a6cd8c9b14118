"""The public surface may only grow, and grows only on purpose."""

import pytest

from tests.release import surface
from tests.support.needs import need_program

STATIC = ("python ", "plugin ", "command ", "sweep key ", "variable ")


def assert_same(facts, *, static):
    lines = surface.SNAPSHOT.read_text().splitlines()
    promised = {line for line in lines if line.startswith(STATIC) == static}
    assert sorted(promised - facts) == [], "released, so it has to stay"
    assert sorted(facts - promised) == [], "if it is meant, run `python -m tests.release.surface`"


def test_imports_commands_and_sweep_keys():
    assert_same(surface.static_facts(), static=True)


@pytest.mark.slow
def test_exit_statuses_routes_json_keys_and_metrics(tmp_path):
    need_program("bwrap")
    assert_same(set(surface.running_facts(tmp_path)), static=False)
