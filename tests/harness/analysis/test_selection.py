"""A run with candidates is several chains of attempts, and every call of it is paid for."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from evalmill.analysis.as_json import summary_json
from evalmill.analysis.leaderboard import read_scores
from evalmill.analysis.results import CellResults
from evalmill.analysis.summary import summarise, summarise_file
from evalmill.loop.result import Step
from evalmill.reply import Reasoning, Reply, Usage
from evalmill.sweepfile.rows import RESULT_TABLES
from evalmill.sweepfile.signs import signs_of
from tests.support.made_selections import make_selection, with_call, with_runs
from tests.support.made_sweeps import make_info, make_results, save

SELECTED = ["w|P*|B", "P|w|B*", "w*|r|s", "P*|P|w"]


def report(*cells):
    return summary_json(summarise(make_info(), cells))


def cell_of(results):
    return report(results)["cells"][0]


def test_selection_alone_has_two_sides_and_a_ceiling():
    cell = cell_of(make_selection(SELECTED))
    assert (cell["max_attempts"], cell["candidates"]) == (1, 3)
    assert cell["baseline"]["base"]["pass@1"]["mean"] == 2 / 4
    assert cell["harness"]["base"]["pass@1"]["mean"] == 3 / 4
    assert (cell["gain"]["plus"]["won"], cell["gain"]["plus"]["lost"]) == (1, 1)
    assert cell["harness"]["plus"]["pass@1"]["mean"] == 2 / 4
    assert cell["ceiling"]["plus"]["mean"] == 3 / 4
    assert cell["repairs"] == {}
    assert [cell["spend"][s]["per_run"]["tokens"] for s in ("baseline", "harness")] == [100, 300]
    assert "up to 3 attempts, selection" in cell["conclusion"]
    assert cell_of(make_results(["wP"]))["ceiling"] is None


def test_asking_again_draws_on_every_candidates_first_attempt():
    control = cell_of(make_selection(SELECTED))["resampling"]
    assert control["score"]["plus"]["mean"] == pytest.approx((1 / 2 + 1 / 2 + 0 + 1) / 4)
    assert control["tokens"]["resampling"] == pytest.approx(100 * (4 / 3 * 3 + 3) / 4)


def test_a_missing_run_lacks_all_its_candidates():
    cell = cell_of(make_selection(["w*|w"], samples=2))
    assert cell["resampling"]["score"]["plus"]["with_missing_runs"] == pytest.approx(
        {"worst": 0, "best": 5 / 6}
    )
    assert cell["ceiling"]["plus"]["with_missing_runs"] == {"worst": 0, "best": 0.5}


def test_repairs_stay_within_a_candidate():
    cell = cell_of(make_selection(["wr|sP* wP*|P", "rr|P* B*|ww"], attempts=2))
    assert cell["repairs"] == {
        "wrong_answer": {"runtime_error": 1, "passed": 1, "wrong_answer": 1},
        "syntax_error": {"passed": 1},
        "runtime_error": {"runtime_error": 1},
    }
    assert [each["mean"] for each in cell["by_attempt"]["plus"]] == [0, 1 / 4]
    assert "up to 4 attempts, repair with selection" in cell["conclusion"]


def test_the_ceiling_is_of_answers_and_not_of_attempts_that_were_given_up():
    results = make_selection(["ww*|w"], attempts=2)
    (run,) = results.all_runs()
    right = replace(run.attempts[1], grade=replace(run.attempts[1].grade, base=True, plus=True))
    run = replace(run, attempts=(run.attempts[0], right, run.attempts[2]))
    assert cell_of(CellResults.of(results.cell, [run]))["ceiling"]["plus"]["mean"] == 0


def test_a_candidates_first_reply_is_no_repair():
    (run,) = make_selection(["t|tt|P*"], attempts=2).all_runs()
    names = [sign.name for sign in signs_of(run).found if "truncated" in sign.name]
    assert names == ["truncated", "truncated", "repair_truncated"]


def test_a_losing_candidates_refused_repair_is_counted():
    nodes = ["Generate", "Validate", "Decide", "Repair", "Generate", "Decide", "Fallback"] * 2
    nodes += ["Generate", "Validate", "Decide", "Select"]
    path = tuple(Step(node, 1, 0.0, Usage()) for node in nodes)
    results = with_runs(make_selection(["w|w|P*"], attempts=2), path=path)
    (warning,) = cell_of(results)["warnings"]
    assert (warning["code"], warning["count"]) == ("repairs_not_made", 2)


def test_one_attempt_pays_for_its_reply_alone_and_asking_again_for_its_checks():
    results = make_selection(["w|w*"], select=None)
    checked = results.cell.harness.model_copy(update={"validators": ("a-plugin",)})
    results = replace(results, cell=replace(results.cell, harness=checked))
    for node, attempt, tokens in [("Prepare", 1, 1000), ("Validate", 1, 10), ("Validate", 2, 10)]:
        results = with_call(results, node, attempt, tokens)
    cell = cell_of(with_call(results, "Select", 2, 5000))
    baseline, harness = (cell["spend"][side] for side in ("baseline", "harness"))
    assert baseline["per_run"] == {"tokens": 100, "cost": 0.001, "seconds": 2}
    assert harness["per_run"] == pytest.approx({"tokens": 6220, "cost": 0.042, "seconds": 8})
    assert cell["resampling"]["tokens"] == pytest.approx({"resampling": 1220, "repair": 6220})


def test_asking_again_by_the_base_tests_does_not_pay_for_a_selectors_written_tests():
    results = make_selection(["ww|ww* ww|ww*"], attempts=2, select="own-tests")
    tokens = cell_of(with_call(results, "Prepare", 1, 1000))["resampling"]["tokens"]
    assert tokens == pytest.approx({"resampling": 400, "repair": 1400})


def test_a_plain_cell_pays_for_all_its_calls():
    cell = cell_of(with_call(make_results(["P"], attempts=1), "Validate", 1, 10))
    assert cell["spend"]["baseline"]["per_run"]["tokens"] == 110


def test_the_thinking_of_every_call_counts_once():
    thinks = Reply("", reasoning=Reasoning("", 7))
    results = make_results(["wP"])
    (run,) = results.all_runs()
    first = replace(run.attempts[0], reply=replace(thinks, prompt_tokens=1, completion_tokens=9))
    results = with_runs(results, attempts=(first, run.attempts[1]))
    # The first reply is an agent's, which passes on that of its second call.
    for node, attempt in [("Generate", 1), ("Generate", 1), ("Repair", 2)]:
        results = with_call(results, node, attempt, 10, reasoning=thinks.reasoning)
    spend = cell_of(results)["spend"]
    assert [spend[side]["reasoning"]["tokens"] for side in ("baseline", "harness")] == [14, 21]


def test_a_shared_reply_is_billed_once():
    own, other = make_results(["wP"]), make_results(["wwP"], id=2, label="other")
    (run,) = other.all_runs()
    other = with_runs(other, attempts=(replace(run.attempts[0], borrowed=True), *run.attempts[1:]))
    assert report(own, other)["billed"]["tokens"] == 400


@pytest.mark.parametrize(("usage", "tokens"), [(None, 150), (Usage(None, None, None), None)])
def test_a_leaderboard_has_the_reports_tokens_without_reading_attempts(tmp_path, usage, tokens):
    results = make_results(["P wwP", "P"], usage=usage)
    (scores,) = read_scores(save(tmp_path / "a.db", results))
    assert scores.tokens == report(results)["leaderboard"][0]["scores"]["toy"]["tokens"] == tokens


def test_a_run_of_0_1_has_its_reflection_from_its_path_and_its_steering_from_names(tmp_path):
    results = make_results(["wP"], method="named since")
    (run,) = results.all_runs()
    reflected = (*run.path[:3], Step("Repair", 1, 0.5, Usage(30, 20, 0.0)), *run.path[3:])
    path = save(tmp_path / "a.db", with_runs(results, path=reflected))
    with closing(sqlite3.connect(path)) as db:
        for table in ("superseded", *RESULT_TABLES[2:]):
            db.execute(f"DROP TABLE {table}")
        db.execute("PRAGMA user_version = 1")
    summary = summarise_file(path)
    for scores in (*read_scores(path), *summary.scores):
        assert scores.tokens == 250
        assert scores.conduct.several_calls
        assert "feedback from the base tests" in scores.conduct.why_not_comparable
    assert summary.billed.tokens == 250
