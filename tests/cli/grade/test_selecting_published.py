"""Selection among a real model's ten samples, against what a plain script made of them."""

import gzip
import json
from collections import defaultdict
from statistics import fmean

import pytest

from tests.support.needs import shared_file

pytestmark = pytest.mark.slow

SAMPLES = "data/samples/humaneval-qwen2.5-1.5b"
PLUS_PASS_AT_1 = {"agreement": 0.564, "base-tests": 0.657}


def test_the_choices_score_what_the_script_s_did(save, grade):
    """Running the plus tests takes minutes, so the published verdicts stand in for them."""
    with gzip.open(shared_file("data/HumanEvalPlus.jsonl.gz"), "rt") as lines:
        base_only = save(*(json.loads(line) | {"plus_input": []} for line in lines), name="b.jsonl")
    published = json.loads(shared_file(f"{SAMPLES}.results.json").read_text())["eval"]
    flags = ["--benchmark", base_only, "--min-test-seconds", 0.1, "--json"]
    flags += [f"--select={name}" for name in PLUS_PASS_AT_1]
    done = grade(shared_file(f"{SAMPLES}.raw.jsonl"), *flags)
    ours = defaultdict(list)
    for line in done.verdicts:
        theirs = published[line["task_id"]][len(ours[line["task_id"]])]
        line["plus"] = theirs["base_status"] == theirs["plus_status"] == "pass"
        ours[line["task_id"]].append(line)

    def of_chosen(name, tier):
        return fmean(fmean(v[tier] for v in own if v["chosen"][name]) for own in ours.values())

    selectors = json.loads(done.out)["cells"][0]["selection"]["selectors"]
    for name, expected in PLUS_PASS_AT_1.items():
        assert of_chosen(name, "plus") == pytest.approx(expected, abs=0.02)
        printed = selectors[name]["selected"]["base"]["pass@1"]["mean"]
        assert printed == pytest.approx(of_chosen(name, "base"))
