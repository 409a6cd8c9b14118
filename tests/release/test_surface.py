"""The public surface may only grow, and grows only on purpose."""

import re

import pytest

from tests.release import surface
from tests.support.needs import need_program

STATIC = ("python ", "plugin ", "command ", "sweep key ", "variable ")


def requirements(lines):
    found = filter(None, (re.fullmatch(r"(.*) requires \((.*)\)", line) for line in lines))
    return [(each[0], each[1], set(re.findall(r"[^, ]+", each[2]))) for each in found]


def relaxed(promised, facts):
    """What was required may become optional: every call that worked still does."""
    now = {owner: needed for _, owner, needed in requirements(facts)}
    return {line for line, owner, then in requirements(promised) if now.get(owner, then) < then}


def assert_same(facts, *, static):
    lines = surface.SNAPSHOT.read_text().splitlines()
    promised = {line for line in lines if line.startswith(STATIC) == static}
    assert sorted(promised - facts - relaxed(promised, facts)) == [], "released, so it has to stay"
    assert sorted(facts - promised) == [], "if it is meant, run `python -m tests.release.surface`"


def test_only_fewer_requirements_keep_a_promise():
    promised = {f"command {name} requires (x, y)" for name in "abc"}
    facts = {"command a requires (x)", "command b requires (x, z)"}
    assert relaxed(promised, facts) == {"command a requires (x, y)"}


def test_imports_commands_and_sweep_keys():
    assert_same(surface.static_facts(), static=True)


@pytest.mark.slow
def test_exit_statuses_routes_json_keys_and_metrics(tmp_path):
    need_program("bwrap")
    assert_same(set(surface.running_facts(tmp_path)), static=False)
