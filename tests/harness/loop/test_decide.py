import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalmill import Attempt, Budget, Harness, InputError, Reply, Usage, Verdict
from evalmill.loop.budget import Spent
from evalmill.loop.decide import StopRules, decide
from evalmill.loop.journal import Entry, MemoryJournal

THREE = Budget(attempts=3)
UNKNOWN = Usage(None, None, None)


@pytest.mark.parametrize(
    ("rules", "outputs", "spent", "halted", "expected"),
    [
        (StopRules(THREE), "pass", {}, None, ("end", "passed")),
        (StopRules(THREE), "a", {}, None, ("repair", "")),
        (StopRules(THREE), "a b c", {}, None, ("fallback", "attempts")),
        (StopRules(THREE), "a b pass", {}, None, ("end", "passed")),
        (StopRules(THREE), "a a", {}, None, ("repair", "")),
        (StopRules(THREE, True), "a a", {}, None, ("fallback", "repeated")),
        (StopRules(THREE, True), "a b", {}, None, ("repair", "")),
        (StopRules(Budget(), True), "a b a", {}, None, ("fallback", "repeated")),
        (StopRules(THREE), "a", {}, "context_overflow", ("fallback", "context_overflow")),
        (StopRules(Budget(tokens=9)), "a", {"usage": Usage(4, 4)}, None, ("repair", "")),
        (StopRules(Budget(tokens=9)), "a", {"usage": Usage(4, 5)}, None, ("fallback", "tokens")),
        (StopRules(Budget(tokens=9)), "pass", {"usage": Usage(99, 0)}, None, ("end", "passed")),
        (StopRules(Budget(tokens=9)), "a", {"usage": UNKNOWN}, None, ("fallback", "unknown_usage")),
        (StopRules(THREE), "a", {"usage": UNKNOWN}, None, ("repair", "")),
        (StopRules(Budget(seconds=2)), "a", {"seconds": 2}, None, ("fallback", "seconds")),
        (
            StopRules(Budget(dollars=1)),
            "a",
            {"usage": Usage(cost=sum([0.1] * 10))},
            None,
            ("fallback", "dollars"),
        ),
        (StopRules(THREE, review="degraded"), "pass", {}, None, ("end", "passed")),
        (StopRules(THREE, review="degraded"), "a b c", {}, None, ("review", "attempts")),
        (StopRules(THREE, review="always"), "pass", {}, None, ("review", "passed")),
        (StopRules(THREE, review="always"), "a", {}, None, ("repair", "")),
    ],
)
def test_the_table(rules, outputs, spent, halted, expected):
    attempts = [
        Attempt(number, "", Reply(text), Verdict(text == "pass"), Usage(), 0.0)
        for number, text in enumerate(outputs.split(), 1)
    ]
    assert decide(rules, attempts, Spent(len(attempts), **spent), halted) == expected


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "5"])
def test_a_limit_must_be_a_positive_number(limit):
    with pytest.raises(InputError, match="above 0"):
        Budget(tokens=limit)


TURNS = st.fixed_dictionaries(
    {
        "text": st.sampled_from("abcdefgh"),
        "passed": st.sampled_from([False] * 7 + [True]),
        "score": st.sampled_from([0, 0.25, 0.5, 1]),
        "tokens": st.integers(0, 40),
        "seconds": st.integers(0, 40),
        "dollars": st.integers(0, 40),
    }
)
LIMITS = st.fixed_dictionaries(
    {}, optional={name: st.integers(1, 150) for name in ("tokens", "seconds", "dollars")}
)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.lists(TURNS, min_size=8, max_size=8), st.integers(1, 8), LIMITS, st.booleans())
def test_every_run_ends_in_budget_with_its_best_attempt(turns, most, limits, stop_on_repeat):
    # The journal plays the agent and the validator, so that the seconds are the test's too.
    journal = MemoryJournal()
    for number, turn in enumerate(turns, 1):
        reply = Reply(turn["text"], turn["tokens"], 0, cost=turn["dollars"])
        verdict = Verdict(turn["passed"], score=turn["score"])
        for entry in (
            Entry(f"{number}/generate", turn["seconds"], reply),
            Entry(f"{number}/validate", 0, verdict=verdict),
        ):
            journal.entries[entry.key] = entry
    harness = Harness(
        pytest.fail, pytest.fail, most, budget=Budget(**limits), stop_on_repeat=stop_on_repeat
    )

    result = harness.run_sync("task", journal=journal)

    def must_stop(made):
        texts = [turn["text"] for turn in made]
        return (
            made[-1]["passed"]
            or len(made) == most
            or any(sum(turn[name] for turn in made) >= limit for name, limit in limits.items())
            or (stop_on_repeat and len(set(texts)) < len(texts))
        )

    made = turns[: len(result.attempts)]
    assert must_stop(made)
    assert not any(must_stop(made[:count]) for count in range(1, len(made)))
    assert result.usage.tokens == sum(turn["tokens"] for turn in made)
    assert result.degraded == (not made[-1]["passed"])
    scores = [turn["score"] for turn in made]
    assert result.chosen == (scores.index(max(scores)) + 1 if result.degraded else len(made))
    assert result.output == made[result.chosen - 1]["text"]
