import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pandas
import pytest

import evalmill
from evalmill.analysis.results import CellResults
from evalmill.settings import GradingSettings
from evalmill.sweepfile.records import FailedRun, Stop
from tests.release import stored
from tests.support import in_process
from tests.support.checkpoints import checkpoint_cell, save_checkpoint, solving
from tests.support.made_sweeps import HOSTILE, in_doubt, make_results, random_table, save
from tests.support.made_traces import every_call, selecting
from tests.support.needs import ROOT

PAGE = (ROOT / "docs/notebook.md").read_text()
SOLVED = {500: (2, 4), 1000: (16, 17), 2000: (18, 16)}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tags = {"difficulty": ("easy",) * 10 + ("hard",) * 9 + ("",)}
    return [save_checkpoint(tmp_path, step, *each, tags=tags) for step, each in SOLVED.items()]


def test_scores_are_the_reports_in_the_order_of_the_steps(files):
    scores = evalmill.load(*reversed(files)).scores()
    assert list(scores.step) == [500, 500, 1000, 1000, 2000, 2000]
    assert list(scores.benchmark) == ["humaneval+", "mbpp+"] * 3
    assert list(scores.score) == [0.1, 0.2, 0.8, 0.85, 0.9, 0.8]
    for row in scores.itertuples():
        cells = in_process.report_json(row.file)["cells"]
        (cell,) = (each for each in cells if each["benchmark"] == row.benchmark)
        figure = cell["harness"]["plus"]["pass@1"]
        assert (row.low, row.high, row.se) == (figure["low"], figure["high"], figure["se"])
        assert (row.problems, row.runs, row.planned_runs) == (20, 40, 40)


def test_the_leaderboard_is_the_reports(files):
    sweeps, report = evalmill.load(files), in_process.report_json(*files)
    keys = ["label", "step", "average", "low", "high", "best", "tied_with_best"]
    rows = sweeps.leaderboard()[keys].to_dict("records")
    assert rows == [{key: each[key] for key in keys} for each in report["leaderboard"]]
    assert [each["tied_with_best"] for each in rows] == [True, True, False]
    assert sweeps.choice == report["choice"]
    assert sweeps.choice in repr(sweeps)


def test_paths_lists_and_patterns_name_each_file_once(files, tmp_path, monkeypatch):
    (tmp_path / "step-9.db-wal").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    for given in (["step-*"], [tmp_path.glob("*.db")], ["~/step-*.db", files[0], [str(files[1])]]):
        assert sorted(evalmill.load(*given).paths) == sorted(files)
    odd = files[0].rename("run[1].db")
    assert evalmill.load("run[1].db").paths == (odd.absolute(),)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ([], "no file to load"),
        (["stpe-*.db"], "No file matches stpe-"),
        (["step-500.db", "gone.db"], "gone.db"),
        ([__file__], "not a sweep file"),
        ([4000], "takes paths"),
    ],
)
def test_what_cannot_be_loaded_is_named(given, told):
    with pytest.raises(evalmill.InputError, match=told):
        evalmill.load(*given)


def test_problems_have_their_tags_and_add_up_to_the_scores():
    sweeps = evalmill.load("step-*.db")
    problems = sweeps.problems()
    means = problems.groupby(["step", "benchmark"]).score.mean()
    assert list(means) == pytest.approx(list(sweeps.scores().score))
    late = problems.query("step == 2000 and benchmark == 'mbpp+'")
    assert late.groupby("difficulty").passed.sum().to_dict() == {"easy": 20, "hard": 12}
    assert list(late[late.difficulty.isna()].task_id) == ["T/19"]
    sliced = sweeps.scores(by="difficulty").query("step == 2000 and benchmark == 'mbpp+'")
    assert dict(zip(sliced.value, sliced.problems, strict=True))["hard"] == 9
    assert list(sliced.score) == pytest.approx([1, 6 / 9, 0])


def test_a_tag_replaces_no_column(tmp_path):
    cell = checkpoint_cell(1, ["P P"], tags={"score": ("high",), "tag_score": ("own",)})
    (row,) = evalmill.load(save(tmp_path / "a.db", cell)).problems().to_dict("records")
    assert (row["score"], row["tag_score"], row["tag_tag_score"]) == (1, "own", "high")


def test_a_problem_that_is_set_aside_has_no_score(tmp_path):
    cell = in_doubt(checkpoint_cell(1, solving(2, 3)), {"T/2": "reference_fails"})
    sweeps = evalmill.load(save(tmp_path / "a.db", cell, grading=GradingSettings(rules="fair")))
    assert list(sweeps.problems().in_doubt) == [False, False, True]
    assert sweeps.problems().score.mean() == sweeps.scores().score[0] == 1


def test_a_stopped_cell_has_no_score_and_a_partial_one_says_so(tmp_path):
    stop = Stop("worse", "step-2000", "key", -0.5, -0.8, -0.1, 20)
    stopped = checkpoint_cell(1, solving(5), stops=(stop,))
    failed = [FailedRun("T/1", 0, "model_refused", "")]
    partial = checkpoint_cell(2, ["P P", "", *solving(0, 18)], id=2, failures=failed)
    sweeps = evalmill.load(save(tmp_path / "a.db", stopped, partial), "step-2000.db")
    first, second, *_ = sweeps.scores().itertuples()
    assert first.stopped
    assert pandas.isna([first.score, first.low, first.high]).all()
    assert "surely worse than step-2000" in first.note
    assert (second.runs, second.planned_runs, second.failed_runs) == (38, 40, 1)
    assert "only 38 of its 40 runs" in second.note
    assert sweeps.problems().query("step == 2").score.isna().sum() == 1
    assert sweeps.compare("step-2000", "step-1").score_b.isna().all()


def test_attempts_are_what_export_writes(tmp_path):
    path = save(tmp_path / "a.db", make_results(random_table(5, 2), step=7))
    exported = list(map(json.loads, in_process.evalmill("export", path).stdout.splitlines()))
    sweeps = evalmill.load(path)
    attempts = sweeps.attempts()
    assert list(attempts) == list(exported[0])
    assert attempts.astype(object).where(attempts.notna(), None).to_dict("records") == exported
    assert attempts.attempt.max() == 3
    assert "Not comparable" in sweeps.scores().note[0]
    assert {"prompt", "reply", "code"} <= set(attempts) - set(sweeps.attempts(texts=False))


def test_calls_are_what_export_writes_and_join_their_attempts(tmp_path):
    path = save(tmp_path / "a.db", selecting(every_call()))
    printed = in_process.evalmill("export", path, "--calls").stdout
    sweeps = evalmill.load(path)
    calls = sweeps.calls()
    records = calls.astype(object).where(calls.notna(), None).to_dict("records")
    assert records == list(map(json.loads, printed.splitlines()))
    assert set(calls) - set(sweeps.calls(texts=False)) == {"prompt", "reply", "reasoning"}
    joined = calls.merge(
        sweeps.attempts(), on=["label", "benchmark", "task_id", "sample", "attempt"]
    )
    assert list(joined.chosen) == [False] * 2 + [True] * 5


def test_attempts_join_the_scores_though_two_files_share_a_label(tmp_path, monkeypatch):
    paths = [save_checkpoint(tmp_path, step, step, label="policy").name for step in (3, 4)]
    sweeps = evalmill.load(paths)
    monkeypatch.chdir("/")
    means = sweeps.attempts().groupby("label").plus.mean().to_dict()
    assert means == dict(zip(sweeps.scores().label, (0.15, 0.2), strict=True))


def test_two_checkpoints_with_one_label_are_compared(tmp_path):
    sweeps = evalmill.load(save_checkpoint(tmp_path, n, n, 2 * n, label="policy") for n in (3, 4))
    assert list(sweeps.compare(*sweeps.scores().label.unique()).difference) == [0.05, 0.1]


def test_attempts_are_never_those_of_a_sweep_that_took_the_files_place(files, tmp_path):
    sweeps = evalmill.load(files[0])
    save_checkpoint(tmp_path, 7, 1, 1).replace(files[0])
    with pytest.raises(evalmill.EvalmillError, match="Load it again"):
        sweeps.attempts()


def test_the_types_do_not_depend_on_the_data(files, tmp_path):
    cell = make_results(["P"], model=None, harness=None).cell
    empty = evalmill.load(save(tmp_path / "empty.db", CellResults.of(cell, [])))
    old, new = evalmill.load(stored.sweep_file("half-done", tmp_path)), evalmill.load(files)
    for name in ("leaderboard", "scores", "problems", "attempts", "calls"):
        types = [getattr(each, name)().dtypes.astype(str).to_dict() for each in (empty, old, new)]
        assert types[0].items() <= types[1].items() & types[2].items()
        assert "object" not in types[2].values()
    assert empty.attempts().empty
    assert len(old.attempts()) > old.scores().runs.sum() > 0


def test_a_comparison_is_the_commands(files):
    compared = evalmill.load(files).compare("step-500", "step-2000")
    assert list(compared.benchmark) == ["humaneval+", "mbpp+"]
    assert list(compared.difference) == [0.8, 0.6]
    printed = json.loads(in_process.evalmill("compare", files[0], files[2], "--json").stdout)
    for row, each in zip(compared.itertuples(), printed["comparisons"], strict=True):
        corrected = each["plus"]["difference"]["corrected"]
        assert (row.low, row.high, row.p_value) == (
            *map(corrected.get, ("low", "high", "p_value")),
        )
        assert (row.verdict, row.conclusion) == ("better", each["conclusion"])


def test_one_model_against_all_pairs_by_benchmark_and_shows_what_is_lacking(files, tmp_path):
    subset = checkpoint_cell(3000, solving(10, 10), "mbpp+", benchmark_size=20)
    sweeps = evalmill.load(files, save(tmp_path / "subset.db", subset))
    compared = sweeps.compare("step-500")
    assert list(compared.b.unique()) == ["step-1000", "step-2000", "step-3000"]
    partly, lacking = compared.tail(2).itertuples()
    assert (lacking.verdict, lacking.benchmark) == ("not compared", "humaneval+")
    assert (partly.problems, partly.difference) == (10, 0.6)
    assert compared.low[0] < sweeps.compare("step-500", "step-1000").low[0]
    with pytest.raises(evalmill.InputError, match='Did you mean "step-500"'):
        sweeps.compare("step500")
    with pytest.raises(evalmill.InputError, match="There is only"):
        sweeps.compare("step-500", "step-500")


def test_a_label_and_a_reply_stay_text(tmp_path):
    cell = checkpoint_cell(1, ["P w"], label=HOSTILE, text="half \ud83d a pair")
    sweeps = evalmill.load(save(tmp_path / "a.db", cell))
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(sweeps._repr_html_())
    assert {"table"} <= tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p", "b"}
    assert "&lt;img src=x" in sweeps._repr_html_()
    assert "\x1b" not in repr(sweeps)
    assert sweeps.scores().label[0] == HOSTILE
    assert sweeps.attempts().reply[0].startswith("half ")


def test_pandas_is_loaded_only_for_a_dataframe():
    program = (
        "import evalmill, sys; print(evalmill.load('*.db')); assert 'pandas' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def test_the_manuals_examples_run_and_its_columns_are_the_ones_given(tmp_path, capsys):
    first, _, plain_data = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(first, names)
    assert names["curve"].loc[2000].to_dict() == {"humaneval+": 0.9, "mbpp+": 0.8}
    sweeps = names["sweeps"]
    given = {"compare(a, b)": sweeps.compare("step-500")}
    given |= {f"{n}()": getattr(sweeps, n)() for n in ("leaderboard", "scores", "problems")}
    for call, frame in given.items():
        row = re.search(rf"(?m)^\| `{re.escape(call)}` \|.*?\|(.*)", PAGE)[1]
        assert re.findall(r"`(\w+)`", row) == [each for each in frame if each != "difficulty"]
    capsys.readouterr()
    exec(plain_data, {})
    assert capsys.readouterr().out == "humaneval+ step-2000 0.9\nmbpp+ step-2000 0.8\nFalse\n"
