"""Sweeps in two languages, through a real scheduler, Redis and worker."""

import json

import pytest

from evalmill.sweepfile import SweepReader
from tests.support.cluster import evalmill
from tests.support.kinds_text import echo_row, lines
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.slow

ECHO = {
    "bash": "read -r line\necho $line",
    "javascript": "console.log(require('fs').readFileSync(0, 'utf8').trim());",
}


def run(folder, script, rows, top, more):
    """Each cell's only run, by its label, with the requests and the report."""
    need_program("bwrap")
    (folder / "own.jsonl").write_text(lines(*rows))
    with ScriptedModel(script) as model:
        served = f'[model]\nname = "scripted"\nurl = "{model.url}"'
        (folder / "s.toml").write_text(f'benchmark = "own.jsonl"\n{top}\n{served}\n{more}\n')
        done = evalmill("run", "s.toml", "--out", "s.db", "--sandbox", "local", cwd=folder)
    assert done.returncode == 0, done.stderr
    with SweepReader(folder / "s.db") as reader:
        runs = {cell.label: next(iter(reader.runs(cell))) for cell in reader.cells()}
    return runs, model.requests, done.stdout


def kinds(run):
    return [attempt.grade.kind for attempt in run.attempts]


def test_each_language_is_repaired_from_its_own_compilers_errors(tmp_path):
    def script(request):
        language = "javascript" if "JavaScript" in str(request.body) else "bash"
        slip = "" if "does not compile" in request.prompt else "\n)"
        return f"```{language}\n{ECHO[language]}{slip}\n```"

    top = 'language = ["bash", "javascript"]'
    harness = '[harness]\nvalidators = ["compiles"]\nrepair = ["feedback", "conversation"]'
    runs, requests, report = run(tmp_path, script, [echo_row(0)], top, harness)
    assert [kinds(each) for each in runs.values()] == [["compile_error", "passed"]] * 4
    assert not any(each.steered for each in runs.values())
    assert "python" not in json.dumps([request.body for request in requests]).lower()
    assert "own bash" in report and "own javascript" in report and "language=" not in report
    assert "differ" not in report.partition("Figures are")[0]


def test_a_base_model_mends_a_function_without_seeing_its_tests(tmp_path):
    row = {
        "name": "HumanEval_0_one",
        "language": "sh",
        "prompt": "#!/bin/bash\n# Print 1.\none() {\n",
        "tests": '}\n\nset -e\n[[ $(one) = "1" ]] # HIDDEN\n',
        "stop_tokens": ["\n}"],
    }

    def script(request):
        return "\n    echo 1" + ("" if "does not compile" in request.prompt else " )")

    more = 'api = "completions"\n[harness]\nvalidators = ["compiles"]'
    runs, requests, _ = run(tmp_path, script, [row], "", more)
    assert [kinds(each) for each in runs.values()] == [["compile_error", "passed"]]
    assert requests[-1].prompt.startswith("#!/bin/bash\n# An earlier attempt:\n")
    assert "HIDDEN" not in requests[-1].prompt


def test_candidates_are_told_apart_by_their_output(tmp_path):
    replies = iter(["echo )", ECHO["bash"], "cat"])

    def script(request):
        if "Do not solve it" in request.prompt:
            return "Input:\n```\nx\n```\nOutput:\n```\nx\n```"
        return f"```bash\n{next(replies, 'cat')}\n```"

    select = 'select = ["agreement", "base-tests", "own-tests"]'
    more = f"temperature = 1\n[harness]\nmax_attempts = 1\ncandidates = 3\n{select}"
    runs, _, _ = run(tmp_path, script, [echo_row(0, public=1)], 'language = "bash"', more)
    assert len(runs) == 3
    for each in runs.values():
        assert sorted((a.standing > 0, a.grade.kind) for a in each.attempts) == [
            (False, "compile_error"),
            *[(True, "passed")] * 2,
        ]
