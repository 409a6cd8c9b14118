"""What reports say of benchmarks with one tier, problems in doubt, rules and steered scores."""

import json
import re

import pytest

from evalmill.settings import GradingSettings, HarnessSettings
from evalmill.sweepfile.records import FailedRun, RuleChange
from tests.support.in_process import evalmill, report_json
from tests.support.made_sweeps import HOSTILE, in_doubt, make_results, save

FAIR = GradingSettings(rules="fair")
REPAIRED = ["P P", "wP ww", "ww wP", "P rP"]
STEERED = HarnessSettings(max_attempts=2, validators=({"name": "any", "of": ["hidden-tests"]},))


@pytest.fixture(autouse=True)
def _wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")


def everything_said(path):
    commands = [("report",), ("report", "--details"), ("report", "--markdown", "--details")]
    commands += [("show", "T/1", "--all"), ("compare",)]
    return " ".join(evalmill(first, path, *rest).words for first, *rest in commands)


@pytest.mark.parametrize(
    ("tier", "unsaid", "said"),
    [
        ("base", r"plus|hidden|base\b", "pass@1 is 0.500"),
        ("plus", r"plus|base\b", "pass@1 on the hidden tests is 0.500"),
    ],
)
def test_a_lone_tier_has_one_column_and_the_other_is_never_named(tmp_path, tier, unsaid, said):
    harness = HarnessSettings(max_attempts=2, validators=("syntax",))
    repaired = make_results(REPAIRED, tiers=(tier,), harness=harness, benchmark_size=9)
    plain = make_results(["P w"] * 4, attempts=1, tiers=(tier,), id=2, label="plain")
    path = save(tmp_path / "a.db", repaired, plain)
    words = everything_said(path)
    assert said in words
    assert not re.findall(unsaid, words.replace(str(tmp_path), ""))
    rows = re.findall(
        r"(?m)^\| (?:one attempt|pass@1) \| 0.*",
        evalmill("report", path, "--markdown", "--details").stdout,
    )
    assert [row.count("|") for row in rows] == [4, 4, 4]
    assert report_json(path)["cells"][0]["tiers"] == [tier]


def test_cells_with_unlike_tiers_are_compared_on_all_their_tests(tmp_path):
    both = make_results(["B", "B", "P", "P"], attempts=1)
    lone = make_results(["P"] * 4, attempts=1, tiers=("base",), id=2, label="lone")
    words = evalmill("compare", save(tmp_path / "a.db", both, lone)).words
    assert re.search(r"pass@1 tests A 0\.500 \S+ \[\S+ \S+ tokens a run 100 B 1\.000", words)


def doubted(**fields):
    results = make_results(["P", "P", "P", "w", "w"], attempts=1, **fields)
    return in_doubt(results, {"T/4": "Its reference needs the internet."})


@pytest.mark.parametrize(
    ("rules", "headline", "said"),
    [
        ("authors", (0.6, 5), "Under the authors' rules it is counted in the score."),
        ("fair", (0.75, 4), "Under fair rules it is set aside from the score."),
    ],
)
def test_the_rules_decide_whether_a_problem_in_doubt_counts(tmp_path, rules, headline, said):
    path = save(tmp_path / "a.db", doubted(), grading=GradingSettings(rules=rules))
    (cell,) = report_json(path)["cells"]
    score, doubts = cell["baseline"]["plus"]["pass@1"], cell["doubts"]
    assert (score["mean"], score["problems"]) == headline
    assert (score["on_whole_benchmark"], cell["runs"]["done"]) == (None, 5)
    assert [doubts[key]["baseline"]["plus"]["mean"] for key in ("with", "without")] == [0.6, 0.75]
    assert doubts["problems"] == {"T/4": "Its reference needs the internet."}
    words = evalmill("report", path).words
    assert said in words
    assert re.search("with them 0.600 .* without them 0.750 .* T/4 Its reference needs", words)
    assert "enough samples" not in words
    assert "is in doubt Its reference needs" in evalmill("show", path, "4").words


def test_a_failed_run_of_a_problem_set_aside_bounds_nothing(tmp_path):
    results = make_results(["P w", "w"], attempts=1, failures=[FailedRun("T/1", 1, "model", "")])
    path = save(tmp_path / "a.db", in_doubt(results, {"T/1": "Bad tests."}), grading=FAIR)
    score = report_json(path)["cells"][0]["baseline"]["plus"]["pass@1"]
    assert (score["mean"], score["with_missing_runs"]) == (0.5, None)


def test_with_every_problem_set_aside_there_is_no_score(tmp_path):
    results = in_doubt(make_results(["P"]), {"T/0": HOSTILE})
    path = save(tmp_path / "a.db", results, grading=FAIR)
    (cell,) = report_json(path)["cells"]
    assert (cell["baseline"]["plus"]["pass@1"]["mean"], cell["doubts"]["without"]) == (None, None)
    done = evalmill("report", path)
    assert "Every problem that ran is set aside" in done.words
    assert "\x1b" not in done.stdout


def test_cells_under_different_rules_are_never_compared_in_silence(tmp_path):
    path = save(tmp_path / "a.db", doubted(), doubted(id=2, label="other", grading=FAIR))
    words = evalmill("report", path).words
    assert "graded under different rules" in words
    assert "model toy (the authors' rules) tokens toy (fair rules) tokens made-up 0.600" in words
    assert "other - - 0.750" in words
    (pair,) = json.loads(evalmill("compare", path, "--json").stdout)["comparisons"]
    assert "under different rules" in pair["conclusion"]
    assert (pair["plus"]["a"]["mean"], pair["plus"]["b"]["mean"]) == (0.75, 0.75)
    assert [warning[:34] for warning in pair["warnings"]] == [
        "A was graded under the authors' ru",
        "Set aside under fair rules: 1 prob",
    ]


@pytest.mark.parametrize(("benchmark", "named"), [("humaneval+", False), ("livecodebench", True)])
def test_notes_and_origin_are_repeated_and_the_rules_named_where_they_matter(
    tmp_path, benchmark, named
):
    told = {"benchmark_origin": "a.jsonl, sha256 12ab", "benchmark_notes": ("Plus_Input is odd.",)}
    path = save(tmp_path / "a.db", make_results(["P"], benchmark=benchmark, **told))
    words = evalmill("report", path).words
    assert f"{benchmark}: a.jsonl, sha256 12ab" in words
    assert "Plus_Input is odd." in words
    assert ("rules" in words) == named


def test_the_verdicts_that_the_rules_decide_are_given_in_each_direction(tmp_path):
    results = make_results(["P"], rule_change=RuleChange("authors", 10, 3, 1))
    words = evalmill("report", save(tmp_path / "a.db", results, grading=FAIR)).words
    assert "4 of 10 verdicts: 3 passed only under fair rules, and 1 only under the auth" in words


def test_a_score_that_hidden_tests_steered_is_marked_wherever_it_is_shown(tmp_path):
    steered = make_results(REPAIRED, harness=STEERED, benchmark_size=9)
    path = save(tmp_path / "a.db", steered, make_results(REPAIRED, attempts=2, id=2, label="usual"))
    text = evalmill("report", path, "--markdown", "--details").stdout
    overview, own, usual = re.split("(?m)^## (?:made-up|usual)$", text)
    assert "with repair ‡" in own
    assert not re.findall("with repair(?! ‡)|attempt 2(?! ‡)", own)
    assert "its score is not comparable" in own
    assert "‡" not in usual
    overview, methods = overview.split("## Methods at equal tokens")
    assert re.findall(r"(?m)^\| (\S+) .*‡", overview) == ["made-up"] * 2
    assert "made-up ‡, 2 attempts" in methods
    assert not re.findall("made-up(?! ‡)", methods)
    assert "steered A, so its score is not comparable" in evalmill("compare", path).words
    assert "steered" not in evalmill("compare", path, "--baseline").words
    assert "steered" in evalmill("show", path, "1", "--cell", "1").words
    assert "steered" in evalmill("export", path).stderr


def test_retries_that_other_rules_decided_are_called_that(tmp_path):
    for attempts, table in ((1, ["P", "w"]), (2, REPAIRED)):
        results = make_results(table, attempts=attempts, rule_change=RuleChange("authors", 9, 1, 0))
        words = evalmill("report", save(tmp_path / f"{attempts}.db", results, grading=FAIR)).words
        assert ("each retry were made under the authors' rules" in words) == (attempts > 1)
