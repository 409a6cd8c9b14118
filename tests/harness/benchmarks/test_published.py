"""Named benchmarks come from their makers' datasets, or from a local copy."""

import gzip
import hashlib
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from evalmill import InputError
from evalmill.benchmarks import load_benchmark
from evalmill.benchmarks.published import PUBLISHED
from tests.support.hub import COMMIT, hub
from tests.support.kinds_text import contest_row, lines, suite_row
from tests.support.needs import shared_file

LIVE = "livecodebench/code_generation_lite"
BIG = {
    "task_id": "BigCodeBench/13",
    "complete_prompt": 'def task_func():\n    """One."""\n',
    "instruct_prompt": "Return one.",
    "code_prompt": "def task_func():\n",
    "canonical_solution": "    return 1",
    "test": "class TestCases: ...",
    "entry_point": "task_func",
}
MBPP = {"task_id": 11, "text": "One.", "test_list": ["assert f() == 1"], "challenge_test_list": []}
APPS = {"id": 0, "question": "One.", "input_output": '{"inputs": [""], "outputs": ["1"]}'}


def parquet(row):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), file := io.BytesIO())
    return file.getvalue()


FILES = {
    **{
        f"{LIVE}/test{n if n > 1 else ''}.jsonl": lines(contest_row(n, [("", "1")], [])).encode()
        for n in range(1, 7)
    },
    "bigcode/bigcodebench/data/v0.1.4-00000-of-00001.parquet": parquet(BIG | {"task_id": "B/0"}),
    "bigcode/bigcodebench-hard/data/v0.1.4-00000-of-00001.parquet": parquet(BIG),
    "openai/openai_humaneval/openai_humaneval/test-00000-of-00001.parquet": parquet(suite_row()),
    "google-research-datasets/mbpp/full/test-00000-of-00001.parquet": parquet(MBPP),
    "codeparrot/apps/test.jsonl": lines(APPS, APPS | {"id": 1, "input_output": ""}).encode(),
}


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    for each in PUBLISHED.values():
        monkeypatch.delenv(each.variable, raising=False)
    with hub(FILES, monkeypatch, tmp_path / "hub") as asked:
        yield asked


def ids(name, **options):
    return [problem.task_id for problem in load_benchmark(name, options=options).problems]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("LiveCodeBench", {}, list("123456")),
        ("bigcodebench", {}, ["B/0"]),
        ("bigcodebench", {"subset": "hard"}, ["BigCodeBench/13"]),
        ("HumanEval", {}, ["Team/0"]),
        ("mbpp", {}, ["11"]),
        ("APPS", {}, ["0"]),
    ],
)
def test_each_is_downloaded_once_and_says_what_it_got(asked, name, options, expected):
    published = PUBLISHED[name.lower()]
    assert published.needs_download(options)
    benchmark = load_benchmark(name, options=options)
    assert (benchmark.name, ids(name, **options)) == (name.lower(), expected)
    assert COMMIT in benchmark.origin
    assert any(hashlib.sha256(each).hexdigest() in benchmark.origin for each in FILES.values())
    assert "This copy has" in benchmark.notes[-1]
    asked.clear()
    assert load_benchmark(name, options=options).origin == benchmark.origin
    assert not asked and not published.needs_download(options)


def test_a_release_takes_only_its_files_and_all_from_one_commit(asked):
    assert ids("livecodebench", release="v4_v5") == ["4", "5"]
    wanted = {"main/test4.jsonl", f"{COMMIT}/test5.jsonl"}
    assert {path.partition("/resolve/")[2] for path in asked if "/resolve/" in path} <= {
        *wanted,
        f"{COMMIT}/test4.jsonl",
    }
    assert ids("livecodebench", release="release_v2") == ["1", "2"]


def test_the_two_splits_ask_differently():
    complete, instruct = (
        load_benchmark("bigcodebench", options={"split": split})
        for split in ("complete", "instruct")
    )
    assert [each.problems[0].prompt for each in (complete, instruct)] == [
        BIG["complete_prompt"],
        BIG["instruct_prompt"],
    ]
    assert complete.environment == "bigcodebench"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("apps", {"split": "train"}, "answered 404. Fetch train.jsonl .* APPS_OVERRIDE_PATH"),
        ("livecodebench", {"release": "v7"}, "has no release 'v7'"),
        ("livecodebench", {"start": "2025-01-01"}, "Did you mean 'start_date'"),
        ("livecodebench", {"end_date": "May"}, "wrong `end_date`"),
        ("humaneval", {"revision": "../../x"}, "wrong `revision`"),
        ("bigcodebench", {"split": "hard"}, "'complete' or 'instruct'"),
    ],
)
def test_a_fault_names_its_fix(name, options, message):
    with pytest.raises(InputError, match=message):
        load_benchmark(name, options=options)


def test_a_variable_names_a_file_or_a_folder_and_nothing_is_asked(asked, tmp_path, monkeypatch):
    (tmp_path / "test6.jsonl").write_bytes(FILES[f"{LIVE}/test6.jsonl"])
    monkeypatch.setenv("LIVECODEBENCH_OVERRIDE_PATH", str(tmp_path))
    assert ids("livecodebench", release="v6") == ["6"]
    with pytest.raises(InputError, match=r"test\.jsonl does not exist"):
        ids("livecodebench")
    monkeypatch.setenv("APPS_OVERRIDE_PATH", str(tmp_path / "test6.jsonl"))
    with pytest.raises(InputError, match="is not APPS: its rows are read as LiveCodeBench"):
        ids("apps")
    (tmp_path / "v0.1.4-00000-of-00001.parquet").write_text(lines(BIG, BIG | {"task_id": "B/0"}))
    monkeypatch.setenv("BIGCODEBENCH_OVERRIDE_PATH", str(tmp_path))
    assert ids("bigcodebench", subset="hard") == ["BigCodeBench/13"]
    assert not asked


def test_a_file_keeps_a_name_that_came_later(tmp_path):
    for name in ("mbpp", "mbpp.jsonl"):
        (tmp_path / name).write_text(lines(suite_row()))
        own = load_benchmark(name, relative_to=tmp_path)
        assert (own.name, own.problems[0].task_id, own.origin) == ("mbpp", "Team/0", "")


@pytest.mark.slow
def test_the_releases_and_subsets_of_the_real_files(monkeypatch, tmp_path):
    path = shared_file("data/livecodebench/problems.jsonl.gz")
    monkeypatch.setenv("LIVECODEBENCH_OVERRIDE_PATH", str(path))
    text = gzip.decompress(path.read_bytes()).decode().splitlines(keepends=True)
    for release in ("v1", "v4", "v6"):
        marked = [row for row in map(json.loads, text) if row["x_first_release"] == release]
        assert ids("livecodebench", release=release) == [row["question_id"] for row in marked]
    assert len(ids("livecodebench", release="release_v5", start_date="2024-08-01")) == 279
    (tmp_path / "reversed.jsonl").write_text("".join(reversed(text)))
    with pytest.raises(InputError, match="in another order"):
        ids(str(tmp_path / "reversed.jsonl"), release="v6")
    (tmp_path / "v3.jsonl").write_text("".join(text[511:612]))
    assert len(ids(str(tmp_path / "v3.jsonl"), release="v3")) == 101
    with pytest.raises(InputError, match="of other dates"):
        ids(str(tmp_path / "v3.jsonl"), release="v4")

    folder = shared_file("data/bigcodebench")
    lists = json.loads(gzip.decompress((folder / "task-lists.json.gz").read_bytes()))
    assert ids(str(folder / "BigCodeBench-v0.1.4.jsonl.gz"), subset="hard") == lists["hard"]
