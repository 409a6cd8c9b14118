from dataclasses import replace

import pytest

from evalmill import analysis
from evalmill.analysis.stops import common_prefix, stop_between
from evalmill.statistics import estimate_rate
from evalmill.sweepfile.records import Stop, cell_key, shuffled
from tests.support.made_sweeps import evalmill, make_info, make_results, save

ORDER = shuffled(7, "toy", (f"T/{number}" for number in range(100)))
STOP = Stop("better", "shipped", "key", 0.25, 0.01, 0.48, 36, seed=7)


def results(words, stops=(STOP,), **fields):
    """`words` are the runs of the problems in their shuffled order."""
    by_problem = dict(zip(ORDER, words, strict=False))
    table = [by_problem.get(f"T/{number}", "") for number in range(100)]
    return make_results(table, stops=stops, **{"attempts": 1} | fields)


# The ten at the end were quick, and right.
STOPPED = results([*["P", "w"] * 20, "", *["P"] * 10])


def test_a_stopped_cell_has_the_sequences_interval_and_its_coverage(tmp_path):
    (cell,) = analysis.report(save(tmp_path / "s.db", STOPPED))["cells"]
    score, valid = cell["baseline"]["plus"]["pass@1"], estimate_rate([1, 0] * 20, anytime=True)
    assert [score[key] for key in ("mean", "se", "low", "problems")] == [0.5, None, valid.low, 40]
    assert valid.low < estimate_rate([1, 0] * 20).low
    assert [cell["runs"][key] for key in ("done", "skipped", "unfinished")] == [50, 50, 0]
    (stop,) = cell["stopped"]
    assert [stop[key] for key in ("verdict", "against", "low")] == ["better", "shipped", 0.01]
    assert cell["conclusion"].startswith(
        "Stopped early: surely better than shipped after 36 problems (pass@1 differs by +0.250, "
        "95% confidence sequence +0.010 to +0.480). Its pass@1 on the plus tests is 0.500 (95% "
        "confidence sequence"
    )
    assert cell["conclusion"].endswith("over 40 problems of 100.")
    assert "not a score on the whole of toy" in cell["caveats"][0]
    assert "leave out 10 problems" in cell["caveats"][1]


def test_no_figure_of_a_stopped_cell_has_an_interval_of_fixed_size(tmp_path):
    def errors(value):
        if isinstance(value, dict):
            yield from [value["se"]] if "se" in value else errors(list(value.values()))
        elif isinstance(value, list):
            yield from (found for each in value for found in errors(each))

    words = ["wP P ww", "B ww P"] * 20
    (cell,) = analysis.report(save(tmp_path / "s.db", results(words, attempts=2)))["cells"]
    (plain,) = analysis.report(save(tmp_path / "p.db", results(words, (), attempts=2)))["cells"]
    assert list(errors(cell)) == [None] * len([e for e in errors(plain) if e is not None])
    assert len(list(errors(cell))) > 20
    assert plain["stopped"] == []


@pytest.mark.slow
def test_the_commands_say_that_it_was_stopped_and_call_no_run_missing(tmp_path):
    path = save(tmp_path / "s.db", STOPPED)
    report = " ".join(evalmill("report", path).stdout.split())
    export = evalmill("export", path, "--format", "evalplus-samples").stderr
    assert "surely better than shipped" in report
    for text in (report, export):
        assert "The stop skipped 50 of 100 runs" in text
        assert "missing" not in text.lower()


def test_a_third_cell_is_compared_on_the_common_prefix():
    third = results(["w"] * 100, stops=())
    assert common_prefix(third, STOPPED) == common_prefix(STOPPED, third) == ORDER[:40]
    assert common_prefix(STOPPED, results(["w"] * 5 + ["", "w"])) == ORDER[:5]
    assert common_prefix(STOPPED, results(["", "w"])) == []
    subset = third.without([ORDER[0]])
    assert common_prefix(subset, STOPPED) == ORDER[1:40]


def test_a_stop_does_not_speak_for_a_copy_that_was_graded_again():
    info, old = make_info(), results(["w"] * 100, stops=(), id=2).cell
    new = replace(STOPPED.cell, stops=(replace(STOP, against_key=cell_key(info, old)),))
    assert stop_between(info, replace(old, label="renamed"), info, new).mean == 0.25
    assert stop_between(replace(info, origin="graded"), old, info, new) is None
    regraded = replace(new, stops=(replace(new.stops[0], regraded=True),))
    assert stop_between(info, old, info, regraded) is None
