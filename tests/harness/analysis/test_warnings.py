import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from evalmill.analysis import compare, report
from evalmill.analysis.results import CellResults
from evalmill.reply import Reasoning
from evalmill.settings import ModelSettings
from evalmill.sweepfile.rows import RESULT_TABLES
from evalmill.sweepfile.writer import SweepWriter
from tests.support.made_replies import answered, cut_off, results_of, run_of
from tests.support.made_selections import make_selection
from tests.support.made_sweeps import make_results, save

RIGHT = answered()
MARKED = "```pythonĊdefĠf(x):ĊĠĠĠĠreturnĠxĊ```"


@pytest.fixture
def warnings(tmp_path):
    """By code, as the report of a stored file gives them."""

    def warnings(results):
        (tmp_path / "a.db").unlink(missing_ok=True)
        (cell,) = report(save(tmp_path / "a.db", results))["cells"]
        return {each["code"]: each for each in cell["warnings"]}

    return warnings


def among(bad, total, attempt, **fields):
    return results_of([[attempt]] * bad + [[RIGHT]] * (total - bad), **fields)


@pytest.mark.parametrize(("bad", "total", "warned"), [(1, 1, 1), (3, 164, 0), (4, 164, 1)])
def test_enough_replies_must_be_cut_off(warnings, bad, total, warned):
    found = warnings(among(bad, total, cut_off()))
    assert list(found) == ["truncated"] * warned
    if warned:
        assert found["truncated"]["count"] == bad
        assert found["truncated"]["fix"] == "Raise max_tokens, which is 768."


def test_two_of_a_long_sweeps_first_replies_are_not_enough(warnings):
    assert not warnings(results_of([[cut_off()] * 2], samples=200))
    assert warnings(results_of([[cut_off()] * 3], samples=200))


def test_a_reply_that_passed_is_no_loss(warnings):
    assert not warnings(among(5, 5, answered(MARKED, tokens=768, ended="length")))


@pytest.mark.parametrize(
    ("tokens", "fields", "fix"),
    [
        ([300, 300], {}, "a higher max_tokens will not help"),
        ([300, 768], {}, "longer context, or lift the server's own cap on a reply, and raise"),
        ([765, None], {}, "Raise max_tokens, which is 768."),
        ([300, 300], {"sent": {"temperature": 0.2}}, "the server chooses"),
    ],
)
def test_a_reply_cut_short_of_the_limit_needs_a_longer_context(warnings, tokens, fields, fix):
    results = results_of([[cut_off(tokens=each) for each in tokens]], **fields)
    assert fix in warnings(results)["truncated"]["fix"]


def test_a_selector_that_had_no_room_is_told_of(tmp_path):
    reasons, cell = ("selector_overflow", "passed", "passed"), make_results(["P P P"]).cell
    runs = [run_of("T/0", n, RIGHT, stop_reason=reason) for n, reason in enumerate(reasons)]
    (found,) = report(save(tmp_path / "a.db", CellResults.of(cell, runs)))["cells"]
    assert [(w["code"], w["count"]) for w in found["warnings"]] == [("selections_not_made", 1)]


def test_the_conclusion_counts_the_repairs_that_had_no_room(tmp_path):
    wrong, cell = answered(kind="wrong_answer"), make_results(["P P P"] * 2).cell
    runs = [run_of("T/0", n, wrong, stop_reason="context_overflow") for n in range(3)]
    runs += [run_of("T/1", n, wrong, cut_off(tokens=t)) for n, t in enumerate((90, 768, 768))]
    path = save(tmp_path / "a.db", CellResults.of(cell, runs))
    (found,) = report(path)["cells"]
    assert found["conclusion"].startswith("3 repairs were never made and 1 repair was cut short")
    counts = {each["code"]: each["count"] for each in found["warnings"]}
    assert counts == {"truncated": 2, "repairs_not_made": 4}

    other = save(tmp_path / "b.db", make_results(["P P P"] * 2))
    for baseline in (False, True):
        said = " ".join(compare(other, path, baseline=baseline)["comparisons"][0]["warnings"])
        assert said.startswith("B has the warning truncated: 2 of 9 replies")
        assert ("repairs_not_made" in said) != baseline


def test_a_servers_cap_on_every_reply_is_no_lack_of_room(warnings):
    run = run_of("T/0", 0, cut_off(tokens=256), cut_off(tokens=256))
    found = warnings(CellResults.of(make_results(["P"]).cell, [run]))
    assert (list(found), "own cap" in found["truncated"]["fix"]) == (["truncated"], True)


def test_a_helpers_lower_limit_is_no_lack_of_room(warnings):
    cell = make_results(["P"], helpers={"big": ModelSettings(name="big", max_tokens=90)}).cell
    run = run_of("T/0", 0, answered(kind="wrong_answer"), cut_off(tokens=90))
    assert list(warnings(CellResults.of(cell, [run]))) == ["truncated"]


@pytest.mark.parametrize(
    ("attempt", "codes", "fix"),
    [
        (answered("", "no_code", reasoning=Reasoning("x = 1")), ["answer_in_reasoning"], "parser"),
        (cut_off("", reasoning=Reasoning("Hm")), ["truncated", "unfinished_reasoning"], "raise"),
        (cut_off("", reasoning=Reasoning("", 768)), ["truncated", "unfinished_reasoning"], "raise"),
        (cut_off(reasoning=Reasoning("Hm")), ["truncated"], "Raise"),
        (
            answered("", "no_code", reasoning=Reasoning("x = 1", inline=True, closed=False)),
            ["unfinished_reasoning"],
            "--no-thinking",
        ),
        (
            answered("", "no_code", reasoning=Reasoning("Hm"), stopped_by="\ndef"),
            ["unfinished_reasoning"],
            "`stop = []`",
        ),
        (answered("", "no_code", reasoning=Reasoning("<think></think>", inline=True)), [], ""),
        (answered("", "no_code", reasoning=Reasoning("", 40)), [], ""),
        (answered("No.", "no_code", reasoning=Reasoning("Hm")), [], ""),
        (answered(MARKED, "no_code"), ["undecoded_tokens"], "tokenizer"),
        (answered("def▁f():\n▁▁return", "syntax_error"), ["undecoded_tokens"], "tokenizer"),
        (answered("def f(x):\n    return x.strip('ĠĠĊĊ')\n", "wrong_answer"), [], ""),
    ],
)
def test_each_way_to_lose_an_answer_has_its_own_fix(warnings, attempt, codes, fix):
    found = warnings(results_of([[attempt] * 2] * 2))
    assert list(found) == codes
    if codes:
        assert (found[codes[-1]]["count"], fix in found[codes[-1]]["fix"]) == (4, True)


def stopped(text, by=""):
    return answered(text, "no_code", stopped_by=by)


@pytest.mark.parametrize(
    ("stop", "attempts", "said"),
    [
        (["END", "```"], [stopped("Here it is.", "```")], 'written: "```".'),
        (None, [stopped("", "\ndef")], None),
        (None, [stopped("Here it is:")], None),
        (["\ndef"], [stopped("```python")], "probably"),
        (["\n\n"], [stopped("We sort the list.")], "probably"),
        (["END"], [stopped("I cannot help with that.")], None),
        (["END"], [stopped("Here it is:"), answered(stopped_by="END")], None),
    ],
)
def test_only_the_users_own_stop_strings_are_blamed(warnings, stop, attempts, said):
    found = warnings(results_of([attempts], {"stop": stop}))
    assert said in found["cut_by_stop"]["message"] if said else not found


@pytest.mark.parametrize(
    ("error", "warned"),
    [
        ("line 3: error: expected '}' at end of input", True),
        ("line 3: error: reached end of file while parsing", True),
        ("line 2: error: 'x' was not declared in this scope", False),
    ],
)
def test_a_stop_string_is_blamed_for_a_build_only_if_the_code_broke_off(warnings, error, warned):
    attempt = answered("int f() {", "compile_error", stopped_by="\n\n")
    attempt = replace(attempt, grade=replace(attempt.grade, reason=error))
    assert list(warnings(results_of([[attempt]], {"stop": ["\n\n"]}))) == ["cut_by_stop"] * warned


@pytest.mark.parametrize(("bad", "warned"), [(9, False), (10, True)])
def test_a_base_model_may_skip_a_few_functions(warnings, bad, warned):
    model = {"api": "completions", "stop": ["\ndef"]}
    assert bool(warnings(among(bad, 100, stopped("", "\ndef"), model=model))) == warned


def sampled(problems, length, distinct=1, samples=10):
    return [[answered(str(n % distinct) * length) for n in range(samples)]] * problems


@pytest.mark.parametrize(
    ("temperature", "rows", "warned"),
    [
        (1.0, sampled(2, 45), True),
        (1.0, sampled(1, 400, samples=50), False),
        (1.0, sampled(2, 45, distinct=2), False),
        (1.0, sampled(20, 10), False),
        (1.0, sampled(2, 400, samples=2), False),
        (0.8, sampled(4, 400), True),
        (0.6, sampled(1, 6000), True),
        (0.2, sampled(4, 400), False),
        (0.2, sampled(5, 400), True),
        (0.2, sampled(20, 400) + sampled(1, 400, distinct=2), False),
        (0.2, sampled(60, 100), False),
        (0.2, sampled(60, 400) + sampled(3, 400, distinct=6), False),
        (0.2, sampled(60, 400), True),
        (0.0, sampled(60, 400), False),
    ],
)
def test_samples_may_repeat_as_far_as_the_temperature_allows(warnings, temperature, rows, warned):
    found = warnings(results_of(rows, {"temperature": temperature}))
    assert list(found) == ["identical_samples"] * warned
    if warned:
        assert found["identical_samples"]["count"] == 9 * len(rows)
        assert f"although temperature is {temperature}" in found["identical_samples"]["message"]


@pytest.mark.parametrize("alike", [True, False])
def test_candidates_count_as_samples_that_may_repeat(warnings, alike):
    model = ModelSettings(name="made-up", temperature=0.8)
    results = make_selection(["w*|w|w|w|w|w"] * 8, model=model)

    def worded(run):
        texts = ("word " * 80 + str(alike or each.number) for each in run.attempts)
        pairs = zip(run.attempts, texts, strict=True)
        attempts = (replace(each, reply=replace(each.reply, text=text)) for each, text in pairs)
        return replace(run, attempts=tuple(attempts))

    found = warnings(CellResults.of(results.cell, map(worded, results.all_runs())))
    assert list(found) == ["identical_samples"] * alike
    if alike:
        assert found["identical_samples"]["count"] == 5 * 8
        assert "nothing to select among" in found["identical_samples"]["message"]


@pytest.mark.parametrize("fields", [{"model": None}, {"model": {"temperature": 1}, "sent": {}}])
def test_an_unknown_temperature_is_not_blamed(warnings, fields):
    assert not warnings(results_of(sampled(20, 400), **fields))
    found = warnings(results_of(sampled(60, 400), **fields))["identical_samples"]
    assert "temperature" not in found["message"]


@pytest.mark.parametrize("thought", [lambda n: Reasoning(f"Way {n}"), lambda n: Reasoning("", n)])
def test_one_answer_after_different_thinking_is_no_repeat(warnings, thought):
    row = [answered("x" * 400, reasoning=thought(n)) for n in range(10)]
    assert not warnings(results_of([row] * 5, {"temperature": 1}))


def importing(name, code=None):
    reason = f"Loading the program raised ModuleNotFoundError: No module named '{name}'"
    return answered(code or f"import {name}", "runtime_error", reason=reason)


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ([[importing("pandas")], *[[RIGHT]] * 99], "pandas (1)"),
        ([[importing("rare")], [importing("rare", "from rare import x")]], "rare (2)"),
        ([[importing("made_up")] * 3, [RIGHT]], None),
        ([[importing("your_module")]] * 3, None),
        ([[importing("solution")]] * 3, None),
        ([[importing("numpy.made_up")]] * 3, None),
        ([[importing("given_by_a_test", "__import__(name)")]] * 3, None),
        ([[importing("\x1b[2J")], [importing("x" * 99)]] * 2, None),
        ([[importing(f"p{n}") for n in range(300)]] * 2, "p101 (2), and 195 more"),
    ],
)
def test_a_package_is_named_unless_it_looks_made_up(warnings, rows, named):
    found = warnings(results_of(rows))
    assert found["missing_package"]["message"].endswith(f"{named}.") if named else not found


def test_a_file_of_format_1_has_its_warnings_before_and_after_migrating(tmp_path):
    thinking = cut_off("<think>Hm, so", code="")
    rows = [[thinking, answered(MARKED, "no_code")], [importing("pandas"), RIGHT]]
    path = save(tmp_path / "a.db", results_of(rows))
    with closing(sqlite3.connect(path)) as db:
        for table in ("superseded", *RESULT_TABLES[2:]):
            db.execute(f"DROP TABLE {table}")
        db.execute("PRAGMA user_version = 1")
    before = report(path)["cells"][0]["warnings"]
    codes = ["truncated", "unfinished_reasoning", "undecoded_tokens", "missing_package"]
    assert [each["code"] for each in before] == codes
    with (writer := SweepWriter(path)).transaction():
        pass
    writer.rest()
    assert report(path)["cells"][0]["warnings"] == before


def test_a_report_reads_no_text_and_no_run_that_is_not_asked_for(tmp_path):
    results = results_of([[answered(MARKED, "no_code"), cut_off()], [cut_off(), cut_off()]])
    fewer = replace(results, cell=replace(results.cell, samples=1, problems=("T/0",)))
    path = save(tmp_path / "a.db", fewer)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE attempts SET reply = ''")
    assert [each["code"] for each in report(path)["cells"][0]["warnings"]] == ["undecoded_tokens"]
