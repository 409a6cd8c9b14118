"""Healthy replies give no warning, at any moment of a sweep, even if every one of them fails."""

import random
from collections import defaultdict

import pytest

from evalmill.analysis.warnings.rules import warnings_of
from evalmill.analysis.warnings.tally import Tally
from evalmill.benchmarks.samples import read_samples
from evalmill.languages.thinking import set_apart
from evalmill.reply import Reply
from tests.support.made_replies import answered, results_of
from tests.support.needs import shared_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("pattern", "temperature"),
    [
        ("samples/*1.5b*.jsonl", 0.8),
        ("samples/*.jsonl", None),
        ("livecodebench/*.eval_all.json.gz", 0.2),
        ("bigcodebench/qwen*.jsonl.gz", None),
        ("apps/*.jsonl.gz", None),
    ],
)
def test_their_texts_give_none(pattern, temperature):
    paths = sorted(shared_file("data").glob(pattern))
    assert paths
    for path in paths:
        by_problem = defaultdict(list)
        for sample in read_samples(path):
            reply = set_apart(Reply(sample.reply))
            wrong = answered(reply.text, "wrong_answer", reasoning=reply.reasoning)
            by_problem[sample.task_id].append(wrong)
        rows = list(by_problem.values())
        random.Random(0).shuffle(rows)
        results = results_of(rows, temperature and {"temperature": temperature})
        tally = Tally(results.cell)
        for signs in results.signs:
            tally.add(signs)
            assert warnings_of(tally) == [], path.name
