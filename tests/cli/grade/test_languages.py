"""Samples and sweeps in other languages, from the command line."""

import gzip
import json

import pytest

import evalmill as library
from tests.support import in_process
from tests.support.kinds_text import echo_row, lines
from tests.support.language_rows import multipl_e_row, pack_row
from tests.support.made_sweeps import evalmill
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

BODIES = {"sh": "    echo $(($1 * 2))", "js": "  return n * 2\n}"}


@pytest.fixture(autouse=True)
def _copies(tmp_path, monkeypatch):
    for language in BODIES:
        second = multipl_e_row(language, 1)
        second["prompt"] = second["prompt"].replace(".\n", ", again.\n")
        (tmp_path / f"humaneval-{language}.jsonl").write_text(
            lines(multipl_e_row(language), second)
        )
    (tmp_path / "js.jsonl").write_text(lines(pack_row()))
    (tmp_path / "python.jsonl").write_text(lines(pack_row("Python")))
    for variable in ("MULTIPL_E_OVERRIDE_PATH", "HUMANEVALPACK_OVERRIDE_PATH"):
        monkeypatch.setenv(variable, str(tmp_path))


def generation(language, body):
    row = multipl_e_row(language)
    return {"name": row["name"], "language": language, "generation": row["prompt"] + body}


def refusal(*arguments):
    return " ".join(in_process.evalmill(*arguments, status=2).stderr.split())


def test_each_row_goes_to_its_language_though_they_share_an_id(save, grade):
    file = save(*(generation(*each) for each in BODIES.items()), generation("sh", "    echo 1"))
    done = grade(file, "--out", "all.db")
    assert done.kinds[:2] == ["passed", "passed"] and done.kinds[2] != "passed"
    assert [each["language"] for each in done.verdicts] == ["bash", "javascript", "bash"]
    assert "multipl-e bash" in done.out and "multipl-e javascript" in done.out
    again = grade("all.db", "--benchmark", "humaneval-js.jsonl")
    assert sorted(again.kinds) == sorted(done.kinds)
    assert "is for Python" in refusal(
        "export", "all.db", "--cell", "1", "--format=evalplus-samples"
    )

    one = grade(file, "--language", "js")
    assert one.kinds == ["passed"] and "other languages left out: 2 (bash)" in one.err
    files = ("--benchmark=humaneval-js.jsonl", "--benchmark=humaneval-sh.jsonl")
    assert grade(file, *files).kinds == done.kinds
    assert "with --language javascript" in refusal("grade", file, files[0])
    assert "only in bash, javascript" in refusal("grade", file, "--language", "go")


def test_multipl_es_folder_is_graded_without_its_results(tmp_path, grade):
    (folder := tmp_path / "made").mkdir()
    row = multipl_e_row("sh", completions=[BODIES["sh"] + "\n}\nexit 1", ""])
    (folder / "HumanEval_0_twice.json.gz").write_bytes(gzip.compress(json.dumps(row).encode()))
    (folder / "HumanEval_0_twice.results.json.gz").write_bytes(gzip.compress(b'{"results": []}'))
    assert grade(folder).kinds == ["passed", "no_code"]


def test_ordinary_rows_may_be_completions_or_chat_replies(save, grade):
    chat = "Here:\n```js\nconst twice = (n) => {\n  return n + n\n}\n```"
    rows = [{"completion": BODIES["js"]}, {"completion": chat}, {"solution": chat}]
    file = save(
        *({"task_id": "JavaScript/0", **row} for row in rows),
        {"task_id": "Python/0", "completion": "    return math.floor(n * 2)"},
    )
    assert grade(file).kinds == grade(file, "--option", "task=fix").kinds == ["passed"] * 4


def test_bigcodes_generations_are_placed_by_their_prompts(tmp_path, grade):
    rows = map(json.loads, (tmp_path / "humaneval-sh.jsonl").read_text().splitlines())
    lists = [[f"{row['prompt'].strip()}\n{BODIES['sh']}"] for row in rows]
    (file := tmp_path / "generations_multiple-sh.json").write_text(json.dumps(lists[::-1]))
    placed = [(each["task_id"], each["plus"]) for each in grade(file).verdicts]
    assert placed == [("HumanEval_1_twice", True), ("HumanEval_0_twice", True)]
    fixed = [[pack_row()["declaration"] + BODIES["js"]]]
    (file := tmp_path / "generations_humanevalfixtests-js.json").write_text(json.dumps(fixed))
    assert grade(file).kinds == ["passed"]


def test_check_finds_the_tests_that_an_empty_function_passes(save):
    sound = {
        "task_id": "A",
        "language": "js",
        "entry_point": "twice",
        "prompt": pack_row()["prompt"],
    }
    sound |= {"solution": BODIES["js"], "test": pack_row()["test"]}
    file = save(sound, sound | {"task_id": "B", "test": "twice(1)"}, name="own.jsonl")
    faults = json.loads(evalmill("check", file, "--json", status=1).stdout)["faults"]
    assert [(each["task_id"], each["fault"]) for each in faults] == [("B", "passes_empty")]


def test_a_sweep_asks_in_each_language_and_its_file_takes_another_later(save):
    programs = {"Bash": "cat", "JavaScript": 'console.log("no")', "Python": "print(input())"}

    def script(request):
        (title,) = (each for each in programs if each in request.prompt)
        return f"```\n{programs[title]}\n```"

    file = save(echo_row(0), name="own.jsonl")
    with ScriptedModel(script) as server:
        flags = {"model_url": server.url, "benchmark": file, "quiet": True}
        library.run(**flags, language=["bash", "js"], out="scripted.db")
        library.run(**flags, language="python", out="scripted.db")
        assert len(server.requests) == 3
        library.run(**flags, language=["js", "bash"], out="other.db")
    cells = in_process.report_json("scripted.db")["cells"]
    passed = {each["benchmark"]: "passed" in each["outcomes"]["baseline"] for each in cells}
    assert passed == {"own bash": True, "own javascript": False, "own": True}
    compared = in_process.evalmill("compare", "scripted.db", "other.db").words
    assert "own bash" in compared and "own javascript" in compared


def test_a_base_model_is_stopped_by_each_cells_own_rules():
    reply = "\n  return add(n, n)\n}\n\nfunction add(a, b) {\n  return a + b\n}\n"
    fair = {"name": "multipl-e", "label": "fair", "grading": {"rules": "fair"}}
    with ScriptedModel(reply) as server:
        model = {"url": server.url, "api": "completions"}
        sweep = {"benchmark": ["multipl-e", fair], "language": "js", "limit": 1, "model": model}
        library.run(sweep, out="base.db", quiet=True)
    cells = in_process.report_json("base.db")["cells"]
    assert ["passed" in each["outcomes"]["baseline"] for each in cells] == [False, True]
