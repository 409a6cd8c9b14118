import re

import pytest
from markdown_it import MarkdownIt

from evalmill.analysis import formatting
from evalmill.settings import HarnessSettings
from evalmill_cli.output.reports import print_report
from evalmill_cli.terminal import stdout
from tests.support.in_process import evalmill
from tests.support.made_sweeps import HOSTILE, make_results, save

TABLE = ["P P P", "rP ww B", "sw tB wP"]


@pytest.fixture
def sweep(tmp_path):
    return save(tmp_path / "a.db", make_results(TABLE, attempts=2))


def test_the_terminal_shows_the_scores_the_control_and_the_conclusion(sweep):
    shown = evalmill("report", sweep)
    for words in [
        "one attempt 0.333 ±0.333",
        "asking again † 0.333",
        "with repair † 0.556 ±0.222",
        "vs one attempt +0.222 ±0.111",
        "won 2, lost 0",
        "† Not comparable with leaderboards",
        "repair makes no detectable difference",
        "runtime_error 1 of 1 (100.0%)",
        "accepted but wrong 1 of 4 (25.0%) accepted 2 of 7 (28.6%) accepted",
    ]:
        assert words in shown.words


def test_the_report_that_ends_a_command_is_short_and_opens_with_its_conclusion(tmp_path, capsys):
    print_report(save(tmp_path / "a.db", make_results(TABLE, attempts=2, benchmark_size=10)))
    words = " ".join(capsys.readouterr().out.split())
    assert words.index("no detectable difference") < words.index("one attempt 0.333 [")
    assert re.search(r"with repair † 0\.556 [^a-z]*\] 156 vs one attempt \+0\.222", words)
    assert "worst 0.100, best 0.800 for one attempt; worst 0.167, best 0.867 with repair" in words
    assert not re.search("error sent back|can detect|on all", words)


def test_the_short_report_bounds_each_figure_for_missing_runs_in_80_columns(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(stdout, "width", 80)
    print_report(save(tmp_path / "a.db", make_results([*TABLE, "P"], attempts=2)))
    bounds = r"(?m)^ missing runs +worst \S+ best \S+ +worst \S+ best \S+ *$"
    assert len(re.findall(bounds, capsys.readouterr().out)) == 5


@pytest.mark.parametrize("repair", ["resample", {"name": "resample"}])
@pytest.mark.parametrize("attempts", [2, 4])
def test_a_cell_that_only_asks_again_is_never_said_to_repair(tmp_path, repair, attempts):
    results = make_results(TABLE, harness=HarnessSettings(max_attempts=attempts, repair=repair))
    words = evalmill("report", save(tmp_path / "a.db", results)).words
    assert "resampled † 0.556" in words
    assert not re.search("repair|sent back|feedback from", words)


def test_missing_runs_stand_beside_the_figure(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(["P", "P w"], attempts=1), state="paused")
    words = evalmill("report", sweep).words
    assert re.search(r"pass@1 0\.750 [^a-z]* missing runs worst 0\.500, best 0\.750", words)
    assert "This sweep is paused." in words


def test_markdown_has_tables_and_keeps_names_as_text(tmp_path):
    cells = [make_results(TABLE, id=n, label=f"{HOSTILE} *{n}*", benchmark=HOSTILE) for n in (1, 2)]
    path = save(tmp_path / "a.db", *cells, name=HOSTILE)
    text = evalmill("report", path, "--markdown", "--details").stdout
    page = MarkdownIt("commonmark").enable("table").render(text)
    ours = {"h1", "h2", "p", "em", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) == ours | {"blockquote"}
    assert "| `tick` *2*</td>\n<td>9</td>" in page
    assert "<td>+0.222 ±0.111 [" in page


def test_the_terminal_spells_out_escapes_and_markup(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(TABLE, label=HOSTILE), name=HOSTILE)
    shown = evalmill("report", sweep)
    assert not re.search("[\x1b\x07\u202e]", shown.stdout)
    assert r"\x1b[2J" in shown.words
    assert "[bold red]markup[/][/x]" in shown.words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--k", "4"], "pass@4 cannot be estimated"),
        (["--k", "0"], "pass@0 cannot be estimated"),
        (["--k", "one"], "--k takes whole numbers"),
        (["--json", "--markdown"], "not both"),
        (["--html", "no/such/folder.html"], "does not exist"),
        (["--html", "."], "is a folder"),
        (["--html", "a.db"], "would overwrite a sweep file"),
        (["--html", "a.db-wal"], "would overwrite a sweep file"),
        (["--html", "page.html", "--k", "4"], "cannot be estimated"),
    ],
)
def test_bad_flags_are_refused_and_nothing_is_written(sweep, monkeypatch, arguments, message):
    monkeypatch.chdir(sweep.parent)
    before = sweep.read_bytes()
    assert message in evalmill("report", sweep, *arguments, status=2).stderr
    assert (list(sweep.parent.iterdir()), sweep.read_bytes()) == ([sweep], before)


def test_rounding_never_hides_a_sign_a_width_or_a_side_of_the_threshold():
    assert formatting.signed(-0.0002) == "-0.0002"
    assert formatting.interval(0.50001, 0.50004) == ("0.50001", "0.50004")
    assert formatting.p_value(0.04996) == "p=0.04996"
    assert formatting.dollars(0.00004) == "$0.000040"
