import gzip
import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace

import pytest

from evalmill.languages.thinking import set_apart
from evalmill.loop.journal import FIRST_GENERATION, Entry
from evalmill.reply import Reasoning, Reply
from evalmill.sweepfile import SweepReader, packing, write_sweep
from evalmill.sweepfile.records import RunId
from evalmill.sweepfile.writer import SweepWriter
from evalmill.verdict import Verdict
from tests.release import stored
from tests.support.in_process import evalmill
from tests.support.made_replies import answered, results_of, run_of
from tests.support.made_sweeps import make_info, make_results, make_run, save
from tests.support.needs import shared_file

LONG = "é\0\r\n 思 let me see\n" * 1000
RUN = RunId(1, "T/0", 0)


def query(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


@pytest.fixture
def writer(tmp_path):
    write_sweep(tmp_path / "a.db", make_info(), [], [])
    made = SweepWriter(tmp_path / "a.db")
    yield made
    made.rest()


@pytest.mark.parametrize(("text", "stored_as"), [("short é", "text"), (LONG, "blob")], ids="sl")
def test_only_long_texts_are_compressed_and_all_come_back_exactly(tmp_path, text, stored_as):
    results = make_results(["wP"], text=text)
    path = save(tmp_path / "a.db", results)
    with SweepReader(path) as reader:
        assert list(reader.runs(results.cell)) == list(results.all_runs())
    for column in ("prompt", "reply", "code"):
        assert query(path, f"SELECT DISTINCT typeof({column}) FROM attempts") == [(stored_as,)]


def test_a_compressed_text_needs_only_zlib_to_be_read(tmp_path):
    path = save(tmp_path / "a.db", results_of([[answered(reasoning=Reasoning(LONG))]]))
    ((blob,),) = query(path, "SELECT reasoning FROM reply_details")
    assert zlib.decompress(blob).decode() == LONG


def test_real_thinking_takes_at_most_40_percent_also_if_it_all_waits_for_grades(writer):
    with gzip.open(shared_file("data/livecodebench/mirothinker-1.7-mini.eval_all.json.gz")) as file:
        texts = [text for row in json.load(file) for text in row["output_list"]] * 4
    empty = writer.path.stat().st_size
    replies = {RUN._replace(sample=n): set_apart(Reply(text)) for n, text in enumerate(texts)}
    with writer.transaction():
        tokens = {run: writer.dispatch(run)[0] for run in replies}
        for run, reply in replies.items():
            assert writer.checkpoint(run, tokens[run], Entry(FIRST_GENERATION, 1.0, reply))
        for run, reply in replies.items():
            assert writer.finish(
                run, tokens[run], run_of(*run[1:], replace(answered(), reply=reply))
            )
    writer.rest()
    assert writer.path.stat().st_size - empty <= 0.4 * len("".join(texts).encode())


def test_grading_again_keeps_long_replies_and_drops_long_verdicts(writer):
    reply = Entry(FIRST_GENERATION, 1.0, Reply(LONG, reasoning=Reasoning(LONG)))
    verdict = Entry("1/validate", 1.0, verdict=Verdict(False, "wrong_answer", LONG))
    with writer.transaction():
        token, _ = writer.dispatch(RUN)
        assert writer.checkpoint(RUN, token, reply) and writer.checkpoint(RUN, token, verdict)
        assert writer.entries(RUN) == [reply, verdict]
        writer.reopen([RUN.cell])
    assert writer.entries(RUN) == [reply]


def test_a_long_superseded_result_gives_its_later_attempts(writer):
    first, second = (make_run(*RUN[1:], letters, LONG) for letters in ("wP", "P"))
    with writer.transaction():
        writer.finish(RUN, writer.dispatch(RUN)[0], first)
        writer.reopen([RUN.cell])
        writer.finish(RUN, writer.dispatch(RUN)[0], second, before=first)
    assert writer.longest_result(RUN).attempts == (second.attempts[0], first.attempts[1])


def test_a_file_of_the_first_release_takes_long_texts_beside_its_own(tmp_path):
    writer, run = (
        SweepWriter(stored.sweep_file("half-done", tmp_path)),
        make_run("T/0", 0, "P", LONG),
    )
    with writer.transaction():
        writer.finish(RUN, writer.dispatch(RUN)[0], run)
    assert writer.result(RUN) == run
    writer.rest()
    kinds = query(writer.path, "SELECT DISTINCT typeof(reply) FROM attempts ORDER BY 1")
    assert kinds == [("blob",), ("text",)]


WHOLE = zlib.compress(LONG.encode())
DAMAGE = {
    "cut": WHOLE[:-2],
    "changed": WHOLE[:-1] + bytes([WHOLE[-1] ^ 1]),
    "empty": b"",
    "not zlib": b"plain",
    "not UTF-8": zlib.compress(b"\xff"),
    "too large": zlib.compress(b" " * 200_000),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_text_is_named_and_the_figures_are_still_read(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(packing, "_MOST_BYTES", 100_000)
    path = save(tmp_path / "a.db", make_results(["P P"], text=LONG))
    query(path, "UPDATE attempts SET reply = ? WHERE sample = 1", DAMAGE[damage])
    said = evalmill("export", path, "--out", tmp_path / "rows.csv", status=2).stderr
    assert f"{path}: a text of T/0, sample 1, is damaged" in said
    assert list(tmp_path.iterdir()) == [path]
    assert "100" in evalmill("report", path).words


def test_a_text_too_large_to_unpack_is_stored_as_it_is(monkeypatch):
    monkeypatch.setattr(packing, "_MOST_BYTES", len(LONG.encode()))
    assert packing.unpack(packing.pack(LONG), "T/0", 0) == LONG
    assert packing.pack(LONG + ".") == LONG + "."
