import pytest

from evalmill_cli.cluster.display import status_page
from evalmill_cli.cluster.live_progress import live_progress
from evalmill_cli.output.reports import print_report
from evalmill_cli.terminal import stdout
from tests.support.in_process import evalmill
from tests.support.made_replies import answered, cut_off, results_of
from tests.support.made_sweeps import HOSTILE, save
from tests.support.memory_cluster import MemoryCluster

CUT = "truncated: 2 of 2 replies were cut off and did not pass. Raise max_tokens"


def test_a_report_and_a_closing_summary_lead_with_them(tmp_path, capsys):
    path = save(tmp_path / "a.db", results_of([[cut_off()] * 2]))
    print_report(path)
    assert " ".join(capsys.readouterr().out.split()).startswith(f"made-up Warning, {CUT}")
    assert evalmill("report", path).words.startswith(f"made-up Warning, {CUT}")
    assert evalmill("report", path, "--markdown").words.startswith("# made-up > Warning, trunc")


def test_a_grid_says_first_which_cells_have_them(tmp_path):
    cells = [
        results_of([[attempt] * 2], id=number, label=label)
        for number, (label, attempt) in enumerate({"good": answered(), "bad": cut_off()}.items())
    ]
    words = evalmill("report", save(tmp_path / "a.db", *cells), "--details").words
    assert words.startswith("made-up Warning, truncated, in bad: 2 of 2 replies were cut off")
    assert f"2 runs done Warning, {CUT}, which is 768. pass@1 on" in words
    assert "bad 0.000 [0.000, 1.000] (warning)" in words


def test_a_stop_string_stays_text(tmp_path):
    attempt = answered("", "no_code", stopped_by=HOSTILE[-70:])
    path = save(tmp_path / "a.db", results_of([[attempt]], {"stop": [HOSTILE[-70:]]}))
    shown = evalmill("report", path).stdout
    assert "cut_by_stop" in shown and "\u202e" not in shown and "\x07" not in shown


@pytest.fixture
def statuses(tmp_path):
    """Of a sweep with no warning, then with one, and then with more of it."""
    cluster = MemoryCluster(tmp_path)
    cluster.submit("a", problems=9)
    worker, seen = cluster.join(capacity=2), []
    for letters in "Ptt":
        worker.work(lambda ticket, letters=letters: letters)
        cluster.run()
        seen.append(cluster.status("a"))
    cluster.scheduler.close()
    return seen


def test_progress_says_each_once_when_it_appears(statuses, capsys):
    said = []
    with live_progress() as show:
        for status in statuses:
            show(status)
            said.append(capsys.readouterr().err.count("warning: truncated: "))
    assert said == [0, 1, 0]


def test_status_has_them_under_its_first_line(statuses, capsys):
    stdout.print(status_page(statuses[-1], "", every_shard=False), soft_wrap=True)
    first, second, *_ = capsys.readouterr().out.splitlines()
    assert "1 warning" in first
    assert second.startswith("warning: truncated: 4 of 6 replies") and "Raise max_tokens" in second
