import pytest

from evalmill.analysis import report
from evalmill.reply import Reasoning
from tests.support.in_process import evalmill
from tests.support.made_replies import answered, cut_off, results_of
from tests.support.made_sweeps import make_results, save

CODE = "def f(x):\n    return x"


@pytest.fixture
def cell_of(tmp_path):
    return lambda results: report(save(tmp_path / "a.db", results))["cells"][0]


def means(cell, which):
    return {each["max_tokens"]: each[which]["plus"]["mean"] for each in cell["by_token_limit"]}


def test_it_counts_by_problem_the_right_replies_that_ended_within_each_limit(cell_of):
    wrong = answered(kind="wrong_answer", tokens=130)
    rows = [[answered(tokens=256)], [answered(tokens=257), answered(tokens=600), wrong, cut_off()]]
    cell = cell_of(results_of(rows))
    assert means(cell, "ended") == {128: 0, 192: 0, 256: 0.5, 384: 0.625, 512: 0.625, 768: 0.75}
    assert [each["longer"] for each in cell["by_token_limit"]] == [5, 4, 3, 2, 2, 0]
    assert cell["by_token_limit"][-1]["ended"]["plus"].items() < (
        cell["baseline"]["plus"]["pass@1"].items()
    )


def test_a_repair_adds_nothing(cell_of):
    assert means(cell_of(make_results(["P wP"])), "ended") == {32: 0, 48: 0.5, 768: 0.5}


def test_the_estimate_spares_only_what_follows_the_codes_fence(cell_of):
    """The code ends a quarter into the answer, which has 400 of the 700 tokens."""
    block = f"```python\n{CODE}\n```"
    text, thought = block + "." * 3 * len(block), Reasoning("Hm", 300)
    chatty = answered(text, tokens=700, code=CODE, reasoning=thought)
    terse = answered("." * 99 + block, tokens=700, code=CODE)
    cell = cell_of(results_of([[chatty], [terse], [answered(kind="no_code", tokens=300)]]))
    assert means(cell, "code_complete") == {256: 0, 384: 0, 512: 1 / 3, 768: 2 / 3}
    assert means(cell, "ended")[512] == 0


def test_a_wide_spread_gets_few_limits(cell_of):
    rows = [[answered(tokens=5), answered(tokens=30_000)]]
    limits = list(means(cell_of(results_of(rows, {"max_tokens": 32_000})), "ended"))
    assert limits == [128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32000]


@pytest.mark.parametrize(
    ("tokens", "fields"),
    [
        (None, {}),
        (2000, {}),
        (40, {"model": None}),
        (40, {"sent": {}}),
        (40, {"model": {"agent": "reflect"}}),
    ],
)
def test_it_is_absent_where_a_limit_would_not_have_cut_as_counted(cell_of, tokens, fields):
    results = results_of([[answered(), answered(tokens=tokens)]], **fields)
    assert cell_of(results)["by_token_limit"] is None


@pytest.mark.parametrize(
    ("thought", "spent", "shown"),
    [
        (None, None, None),
        (Reasoning("Hm", 30), {"tokens": 15, "estimated": False}, "15 a solved"),
        (Reasoning("Hm", 30, True), {"tokens": 15, "estimated": True}, "15 (estimated)"),
        (Reasoning("Hm"), {"tokens": None, "estimated": False}, "unknown"),
    ],
)
def test_reasoning_tokens_stand_beside_the_others(cell_of, tmp_path, thought, spent, shown):
    cell = cell_of(results_of([[answered(reasoning=thought), answered()]]))
    assert cell["spend"]["baseline"]["reasoning"] == spent
    words = evalmill("report", tmp_path / "a.db").words
    assert f"of which reasoning {shown}" in words if shown else "reasoning" not in words
    assert "max_tokens replies longer ended within it" in words
