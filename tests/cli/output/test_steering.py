"""What steered a score, and what it cost, stand beside it wherever it is shown."""

import json
import re
from dataclasses import replace

import pytest

from evalmill.analysis.results import CellResults
from evalmill.settings import HarnessSettings
from evalmill_cli.terminal import stdout
from tests.support.in_process import evalmill, report_json
from tests.support.made_selections import make_selection, with_call, with_runs
from tests.support.made_sweeps import make_results, save

SELECTED = ["w|P*|B", "P|w|B*", "w*|r|s"]


def repairing(*steered, attempts=2, **settings):
    harness = HarnessSettings(max_attempts=attempts, **settings)
    table = ["wP P", "P ww", "B P"] if attempts > 1 else ["w", "P", "B"]
    return with_runs(make_results(table, harness=harness, method="made-up"), steered=steered)


def said(*arguments, status=0):
    return " ".join(evalmill(*arguments, status=status).stdout.split())


@pytest.fixture
def plain(tmp_path):
    return save(tmp_path / "plain.db", make_results(["w", "P", "P"], attempts=1, label="plain"))


@pytest.mark.parametrize(
    ("results", "how", "on_the_board"),
    [
        (
            repairing("Validate:base", validators=("a-plugin",)),
            "with feedback from the base tests",
            "The base tests steered made-up.",
        ),
        (
            repairing("Repair:base", validators=("judge",)),
            "with feedback from the base tests",
            "The base tests steered made-up.",
        ),
        (repairing(validators=("own-tests",)), "with more than one attempt", None),
        (
            repairing("Generate:base", attempts=1),
            "by an agent that used the base tests even for its first answer",
            "or by an agent that used tests. The base tests steered made-up.",
        ),
        (make_selection(SELECTED, select="judge"), "by selecting among candidates", None),
        (
            make_selection(SELECTED, steered=("Select:inputs",)),
            "by selecting among candidates with only the inputs of the base tests",
            "The base tests' inputs alone steered made-up.",
        ),
        (
            make_selection(SELECTED, select=None, steered=("Validate:base",)),
            "by selecting among candidates with the base tests",
            "The base tests steered made-up.",
        ),
        (
            make_selection(SELECTED, attempts=2, select="judge", steered=("Validate:base",)),
            "with feedback from the base tests, and by selecting among candidates",
            "The base tests steered made-up.",
        ),
    ],
)
def test_the_note_says_what_the_runs_used(tmp_path, plain, results, how, on_the_board):
    path, note = (
        save(tmp_path / "a.db", results),
        f"Not comparable with leaderboards: reached {how}.",
    )
    assert f"† {note}" in said("report", path)
    assert f"† {note}" in said("compare", plain, path)
    assert report_json(path)["cells"][0]["not_comparable"] == note
    entries = {each["label"]: each for each in report_json(plain, path)["leaderboard"]}
    assert entries["made-up"]["scores"]["toy"]["not_comparable"] == note
    board = said("report", plain, path)
    assert on_the_board in board if on_the_board else "steered" not in board


def test_an_agents_use_of_the_tests_marks_the_baseline_too(tmp_path, plain):
    agent = save(tmp_path / "a.db", repairing("Generate:base", "Validate:base"))
    checks = save(tmp_path / "b.db", repairing("Validate:base"))
    assert "one attempt †" in said("report", agent)
    assert "one attempt †" not in said("report", checks)
    assert "B † " in said("compare", plain, agent, "--baseline")
    assert "†" not in said("compare", plain, checks, "--baseline")


def test_a_choice_by_the_hidden_tests_is_neither_ranked_nor_let_through(tmp_path, plain):
    path = save(tmp_path / "a.db", make_selection(SELECTED, steered=("Select:hidden",)))
    assert "selected ‡" in (text := said("report", path))
    assert "also steered its selection" in text
    assert "Not ranked, as the hidden tests steered it: made-up" in said("report", plain, path)
    found = json.loads(said("compare", plain, path, "--fail-if-worse", "--json", status=3))
    assert [each["code"] for each in found["gate"]["objections"]] == ["unlike"]


def test_the_note_on_several_calls_goes_by_the_calls(tmp_path, plain):
    own = repairing(repair="a-plugin")
    helped = [
        replace(run, attempts=tuple(replace(a, model="big" * (a.number > 1)) for a in run.attempts))
        for run in own.all_runs()
    ]
    cases = [
        (with_call(own, "Repair", 1, 10), True),
        (CellResults.of(own.cell, helped), True),
        (with_call(own, "Validate", 1, 10), False),
        (with_call(own, "Generate", 1, 10), False),
        (repairing(repair="escalate"), False),
    ]
    for number, (results, noted) in enumerate(cases):
        path = save(tmp_path / f"{number}.db", results)
        for command in (["report", path], ["report", plain, path], ["compare", plain, path]):
            assert ("can be several calls" in said(*command)) == noted, (number, command)


def test_tokens_stand_beside_each_score(tmp_path, plain):
    path = save(tmp_path / "a.db", make_selection(SELECTED))
    board = said("report", plain, path)
    assert "model toy tokens" in board
    assert "] † 300" in board
    assert "] 100" in board
    assert "tokens a run 300 300" in said("report", path)
    assert "Billed in all: 900 tokens (540 prompt, 360 completion), $0.0090." in said(
        "report", path
    )
    assert "tokens a run 100 100 B †" in said("compare", plain, path)
    for flags, tokens in (([], 300), (["--baseline"], 100)):
        (pair,) = json.loads(said("compare", plain, path, "--json", *flags))["comparisons"]
        assert (pair["a"]["tokens"], pair["b"]["tokens"]) == (100, tokens)


def test_the_tables_of_repair_with_selection_fit_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(stdout, "width", 80)
    results = make_selection(["wr|sP* wP*|P", "rr|P* B*|ww"], attempts=2)
    text = evalmill("report", save(tmp_path / "a.db", results)).stdout
    assert "2 candidates · up to 2 attempts each" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"(?m)^one sample +100 +[\d.]+ \[", text)


def test_a_cell_without_runs_is_not_said_to_have_been_steered(tmp_path):
    waiting = make_selection(SELECTED, id=2, label="waiting")
    path = save(tmp_path / "a.db", repairing(), CellResults.of(waiting.cell, []))
    assert "steered" not in said("report", path)


def test_a_mark_with_two_reasons_says_whose_each_is(tmp_path):
    a = save(tmp_path / "a.db", repairing("Validate:base"))
    text = said("compare", a, save(tmp_path / "b.db", make_selection(SELECTED)))
    assert "feedback from the base tests (A)." in text
    assert "selecting among candidates (B)." in text


def test_a_tie_that_takes_fewer_tokens_than_the_best_is_named(tmp_path, plain):
    best = save(tmp_path / "a.db", make_selection(["w|P*|w"] * 3))
    note = "plain is tied with the best, and takes 100 a run rather than 300."
    assert note in said("report", plain, best)
    worst = save(tmp_path / "b.db", make_selection(["w*|P|w"] * 3))
    assert "ignores tokens" not in said("report", plain, worst)


@pytest.mark.parametrize(
    ("settings", "matches"),
    [
        ({"repair": "resample"}, True),
        ({"repair": "resample", "stop_on_repeat": True}, False),
        ({"repair": "resample", "budget": {"tokens": 50}}, False),
        ({"repair": {"name": "resample", "temperature": 1.3}}, False),
    ],
)
def test_only_plain_resampling_should_match_asking_again(tmp_path, settings, matches):
    [cell] = report_json(save(tmp_path / "a.db", repairing(**settings)))["cells"]
    assert ("should match" in cell["conclusion"]) == matches
    assert "repair" not in cell["conclusion"]
