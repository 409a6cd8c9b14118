import json
import os
import pty
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from evalmill import Harness, InputError, ReviewNeeded, pending_reviews
from evalmill_cli.commands import library as command
from tests.support.agents import Says, is_good


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "run.jsonl"
    with pytest.raises(ReviewNeeded):
        resume(path)
    return path


def resume(path):
    agent = Says("first:0.5", "[bold]\x1b[2Jsecond\nAttempt 3, passed")
    return Harness(agent, is_good, 2, review="degraded").run_sync("the task", checkpoint=path)


def review(*arguments):
    app = typer.Typer()
    app.command()(command.review)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_it_shows_the_attempts_as_text_and_decides_nothing(file):
    shown = review(file)
    assert "Attempt 1, proposed: failed (first), score 0.50\n  | first:0.5" in shown
    assert "  | [bold]\\x1b[2Jsecond\n  | Attempt 3, passed" in shown
    assert "\x1b" not in shown
    assert len(pending_reviews(file)) == 1


def test_accept_by_id(file):
    (listed,) = json.loads(review(file, "--json"))
    review(file, "--accept", "--attempt", 2, "--id", listed["id"], "--by", "editor")
    result = resume(file)
    assert (result.output, result.decisions[0].by) == (listed["attempts"][1]["output"], "editor")
    assert "Nothing" in review(file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_edit_reads_a_file_however_it_was_saved(file, encoding):
    (answer := file.with_name("answer.txt")).write_bytes("café\r\n".encode(encoding))
    review(file, "--edit", answer)
    assert resume(file).output == "café\n"


def test_retry_then_reject(file):
    review(file, "--retry", "Shorter.")
    with pytest.raises(ReviewNeeded):
        resume(file)
    review(file, "--reject", "")
    done = [(each.action, each.text) for each in resume(file).decisions]
    assert done == [("retry", "Shorter."), ("reject", "")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--accept", "--reject", "no"], "only one"),
        (["--accept", "--attempt", "9"], "no attempt 9"),
        (["--attempt", "1"], "goes with"),
        (["--accept", "--id", "stale"], "No review 'stale'"),
        (["--edit", "missing.txt"], "does not exist"),
    ],
)
def test_a_bad_decision_changes_nothing(file, arguments, message):
    before = file.read_bytes()
    with pytest.raises(InputError, match=message):
        review(file, *arguments)
    assert file.read_bytes() == before


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "sweep.db").write_bytes(b"SQLite format 3\0")
    for name, message in ("sweep.db", "not an evalmill checkpoint"), ("none", "Cannot open"):
        with pytest.raises(InputError, match=message):
            review(tmp_path / name)


@pytest.mark.slow
def test_at_a_terminal_it_asks_and_opens_the_editor(file):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"re\nedit\n7\nedit\n1\n")
        subprocess.run(
            [sys.executable, "-m", "evalmill_cli", "review", file],
            stdin=terminal,
            stdout=terminal,
            env=os.environ | {"VISUAL": "sed -i s/first/mine/"},
            check=True,
            timeout=120,
        )
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert resume(file).output == "mine:0.5"
