"""The result files of LiveCodeBench and BigCodeBench."""

import gzip
import json

import pytest

from evalmill.settings import GradingSettings
from tests.support.in_process import evalmill, report_json
from tests.support.made_sweeps import make_results, save
from tests.support.needs import shared_file

PREFIX = "import os\ndef task_func(\n    x,\n):\n\n    pass\n"
SOLUTION = "def task_func(x):\n    return x\n"
ROW = {
    "question_id": "abc1_a",
    "output_list": ["```\na\n```", "```\nb\n```", "sorry"],
    "code_list": ["a", "b", ""],
    "graded_list": [True, False, False],
    "metadata": ["{}", '{"error_code": -3, "error_message": "Too slow"}', {"error_code": -2}],
}


def eval_results(**result):
    return {"eval": {"BigCodeBench/0": [{"solution": PREFIX + SOLUTION, "details": {}, **result}]}}


@pytest.fixture
def imported(tmp_path):
    def imported(document, name="model.json", status=0):
        (tmp_path / name).write_text(json.dumps(document))
        done = evalmill("import", tmp_path / name, "--out", tmp_path / "a.db", status=status)
        return done.stderr if status else tmp_path / "a.db"

    return imported


def exported(path, form):
    return json.loads(evalmill("export", path, "--format", form).stdout)


def published(name):
    path = shared_file(f"data/{name}.json.gz")
    return path, json.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("name", ["o1-preview", "qwen2.5-coder-7b-instruct-n10"])
def test_livecodebenchs_published_files_keep_their_score_and_come_back(tmp_path, name):
    path, rows = published(f"livecodebench/{name}.eval_all")
    evalmill("import", path, "--out", tmp_path / "a.db")
    (cell,) = report_json(tmp_path / "a.db")["cells"]
    assert (cell["label"], cell["benchmark"]) == (name, "livecodebench")
    theirs = sum(row["pass@1"] for row in rows) / len(rows)
    assert cell["baseline"]["plus"]["pass@1"]["mean"] == pytest.approx(theirs)

    def kept(rows):
        keys = ("output_list", "code_list", "graded_list", "pass@1")
        return {row["question_id"]: [row[key] for key in keys] for row in rows}

    assert kept(exported(tmp_path / "a.db", "livecodebench-results")) == kept(rows)


@pytest.mark.parametrize(("split", "passes"), [("instruct", 478), ("complete", 565)])
def test_bigcodebenchs_published_files_keep_their_score_and_come_back(tmp_path, split, passes):
    name = f"bigcodebench/qwen2.5-coder-7b-instruct.{split}"
    path, document = published(f"{name}.eval_results")
    evalmill("import", path, "--out", tmp_path / "a.db")
    (cell,) = report_json(tmp_path / "a.db")["cells"]
    assert (cell["benchmark"], cell["tiers"], cell["caveats"]) == ("bigcodebench", ["plus"], [])
    assert cell["outcomes"]["baseline"]["passed"] == passes

    def kept(document):
        return {
            key: [(r["solution"], r["status"]) for r in v] for key, v in document["eval"].items()
        }

    assert kept(exported(tmp_path / "a.db", "bigcodebench-results")) == kept(document)
    samples = gzip.decompress(shared_file(f"data/{name}.samples.jsonl.gz").read_bytes())
    attempts = map(json.loads, evalmill("export", tmp_path / "a.db").stdout.splitlines())
    assert {each["task_id"]: each["reply"] for each in attempts} == {
        each["task_id"]: each["solution"] for each in map(json.loads, samples.splitlines())
    }


@pytest.mark.parametrize("form", ["livecodebench-results", "bigcodebench-results"])
def test_exported_results_import_to_the_same_score(tmp_path, imported, form):
    sweep = save(tmp_path / "ours.db", make_results(["P rP B", "wrs P w"]))
    ours, back = (report_json(p)["cells"][0] for p in (sweep, imported(exported(sweep, form))))
    figures = (ours["harness"]["plus"]["pass@2"], back["baseline"]["plus"]["pass@2"])
    assert [each["mean"] for each in figures] == pytest.approx([5 / 6] * 2)


def test_verdicts_under_fair_rules_are_exported_with_a_warning(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(["P"]), grading=GradingSettings(rules="fair"))
    assert "fair rules" in evalmill("export", sweep, "--format", "bigcodebench-results").stderr


def test_livecodebenchs_error_codes_become_kinds(imported):
    path = imported([ROW])
    outcomes = report_json(path)["cells"][0]["outcomes"]["baseline"]
    assert outcomes == {"passed": 1, "timeout": 1, "wrong_answer": 1}
    assert "Too slow" in evalmill("show", path, "abc1_a", "--all").words


def test_bigcodebenchs_file_name_tells_the_split_and_subset(imported):
    name = "m--main--bigcodebench-hard-instruct--vllm-0-1-sanitized_eval_results.json"
    path = imported(eval_results(status="fail", details={"test_a": "KeyError"}), name)
    (cell,) = report_json(path)["cells"]
    assert cell["settings"]["benchmark"] == {"split": "instruct", "subset": "hard"}
    assert cell["problems"]["benchmark"] == 148
    assert "test_a: KeyError" in evalmill("show", path, "0").words
    assert json.loads(evalmill("export", path).stdout)["reply"] == SOLUTION


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([{"question_id": "a", "code_list": ["x"]}], "Grade it with `evalmill grade "),
        ([ROW, ROW], "has abc1_a twice"),
        ([ROW, 3], "row 2: expected an object with a question_id"),
        ([ROW | {"graded_list": ["false"] * 3}], "abc1_a: graded_list must be a list of true"),
        ([ROW | {"graded_list": [True]}], "a verdict for each sample"),
        ([ROW | {"code_list": ["a"]}], "lists of one length"),
        (eval_results(status="maybe"), "BigCodeBench/0, sample 0: status must be"),
        (eval_results(status="pass", solution=[1]), "solution must be a string"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(imported, document, message):
    assert message in imported(document, status=2)


def test_one_models_two_splits_are_two_columns_of_one_row(tmp_path):
    paths = [tmp_path / f"m--bigcodebench-{split}--x.json" for split in ("instruct", "complete")]
    result = {"solution": "", "status": "pass", "details": {}}
    for path in paths:
        path.write_text(json.dumps({"eval": {"BigCodeBench/0": [result]}}))
    done = evalmill("import", *paths, "--label", "m", "--out", tmp_path / "a.db", "--json")
    (entry,) = json.loads(done.stdout)["leaderboard"]
    assert [name.split()[1] for name in entry["scores"]] == ["split=instruct", "split=complete"]
