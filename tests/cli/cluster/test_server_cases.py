"""Each of the shared scripted servers, through `evalmill run`."""

import json
from collections import Counter

import pytest

from evalmill.model.trial import TRIAL_PROMPT
from evalmill.sweepfile import SweepReader
from tests.support.cluster import evalmill
from tests.support.needs import need_program, shared_file
from tests.support.scripted_model import Raw, ScriptedModel

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("datasets")]

# The kinds of the runs, their transport retries, a warning's code, and words in the summary.
OUTCOMES = {
    "answer-in-reasoning-field": ({"no_code": 4}, 0, "answer_in_reasoning", "reasoning parser"),
    "bpe-markers": (None, 0, "undecoded_tokens", "tokenizer"),
    "content-filter": ({"passed": 1}, 1, None, ""),
    "identical-samples": ({"passed": 10, "wrong_answer": 10}, 0, "identical_samples", "pass@k"),
    "max-completion-tokens": ({"passed": 1}, 0, None, ""),
    "null-finish-reason": ({"passed": 1}, 1, None, ""),
    "reasoning-eats-budget": ({"truncated": 2}, 0, "truncated", "max_tokens"),
    "seed-refused": ({"passed": 1}, 0, None, ""),
    "stripped-completion": ({"passed": 1}, 0, None, ""),
    "truncated-reasoning-no-open-tag": ({"truncated": 2}, 0, "truncated", "max_tokens"),
}
MORE_KEYS = {"truncated-reasoning-no-open-tag": "thinking = true\n"}


def script_of(case):
    asked, replies = Counter(), case["replies"]
    by_word = replies if isinstance(replies, dict) else {"": replies}

    def script(request):
        for field, error in case.get("refuse_fields", {}).items():
            if field in request.body:
                return Raw(json.dumps(error).encode(), 400)
        if request.prompt == TRIAL_PROMPT:
            return "OK"
        word, its = next(pair for pair in by_word.items() if pair[0] in request.prompt)
        asked[word] += 1
        return Raw(json.dumps(its[min(asked[word], len(its)) - 1]["body"]).encode())

    return script


def test_no_case_is_left_out():
    assert {path.stem for path in shared_file("cases/servers").iterdir()} == OUTCOMES.keys()


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_case_has_its_right_outcome(name, tmp_path):
    need_program("bwrap")
    kinds, retries, code, words = OUTCOMES[name]
    case = json.loads(shared_file(f"cases/servers/{name}.json").read_text())
    with ScriptedModel(script_of(case), models="m", owner="unknown") as model:
        text = case["sweep"].replace("URL", model.url) + MORE_KEYS.get(name, "")
        (tmp_path / "sweep.toml").write_text(text)
        done = evalmill("run", "sweep.toml", "--sandbox", "local", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with SweepReader(tmp_path / "sweep.db") as reader:
        attempts = [run.attempts[0] for run in reader.runs(reader.cells()[0])]
    assert kinds is None or Counter(each.grade.kind for each in attempts) == kinds
    assert sum(each.reply.transport_retries for each in attempts) == retries
    (cell,) = json.loads(evalmill("report", tmp_path / "sweep.db", "--json").stdout)["cells"]
    codes = [warning["code"] for warning in cell["warnings"]]
    assert code in codes if code else codes == []
    assert words in " ".join(done.stdout.split())
    assert cell["settings"]["sent"].keys() == model.requests[-1].body.keys() - {
        "model",
        "messages",
        "prompt",
    }
