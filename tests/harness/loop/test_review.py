import pytest

from evalmill import ContextOverflow, Harness, InputError, ReviewNeeded, pending_reviews
from tests.support.agents import Says, is_good, nodes


class Waiting:
    def __init__(self, folder, *replies, review="degraded"):
        self.file, self.agent = folder / "run.jsonl", Says(*replies)
        self.harness = Harness(self.agent, is_good, 2, review=review)

    def run(self):
        return self.harness.run_sync("task", checkpoint=self.file)

    def review(self):
        with pytest.raises(ReviewNeeded, match="evalmill review"):
            self.run()
        (review,) = pending_reviews(self.file)
        return review


@pytest.fixture
def run(tmp_path):
    return Waiting(tmp_path, "a:0.5", "b:0.1", "good")


def test_it_waits_when_its_attempts_run_out_however_often_it_is_run(run):
    review = run.review()
    assert (review.task, review.reason, review.proposed) == ("task", "attempts", 1)
    assert [each.verdict.kind for each in review.attempts] == ["a", "b"]
    assert run.review() == review
    assert len(run.agent.prompts) == 2


@pytest.mark.parametrize(
    ("action", "arguments", "output", "degraded", "reason"),
    [
        ("accept", (), "a:0.5", False, "accepted"),
        ("accept", (2,), "b:0.1", False, "accepted"),
        ("edit", ("mine",), "mine", False, "edited"),
        ("reject", ("No.",), "", True, "rejected"),
    ],
)
def test_the_result_records_what_a_person_did(run, action, arguments, output, degraded, reason):
    getattr(run.review(), action)(*arguments, by="reviewer")
    assert pending_reviews(run.file) == []
    result = run.run()
    assert (result.output, result.degraded, result.stop_reason) == (output, degraded, reason)
    assert [(each.action, each.by) for each in result.decisions] == [(action, "reviewer")]
    assert nodes(result).endswith("Decide Review")


def test_a_retry_is_one_more_attempt_with_the_note(run):
    run.review().retry("Use fewer words.")
    result = run.run()
    assert (result.output, len(result.attempts)) == ("good", 3)
    assert "a:0.5" in run.agent.prompts[2]
    assert run.agent.prompts[2].count("Use fewer words.") == 1


def test_an_answer_that_passed_can_be_sent_back_and_waits_again(tmp_path):
    run = Waiting(tmp_path, "good", review="always")
    run.review().retry("Too dull.")
    again = run.review()
    assert (again.reason, again.proposed) == ("passed", 2)
    again.accept()
    assert [each.action for each in run.run().decisions] == ["retry", "accept"]


def test_a_retry_that_overflows_returns_to_the_person(tmp_path):
    run = Waiting(tmp_path, "a", "b", ContextOverflow(), "good")
    run.review().retry("A long note.")
    again = run.review()
    assert again.reason == "context_overflow"
    again.retry()
    assert run.run().output == "good"


def test_a_decision_is_made_once_and_must_make_sense(run):
    review = run.review()
    with pytest.raises(InputError, match="no attempt 3"):
        review.accept(3)
    with pytest.raises(InputError, match="empty"):
        review.edit(" ")
    review.accept()
    with pytest.raises(InputError, match="no longer waiting"):
        review.reject()


def test_a_review_is_withdrawn_when_more_attempts_succeed(run):
    run.review()
    Harness(run.agent, is_good, 3, review="degraded").run_sync("task", checkpoint=run.file)
    assert pending_reviews(run.file) == []


def test_review_without_a_checkpoint_is_refused_before_any_call():
    with pytest.raises(InputError, match="checkpoint="):
        Harness(pytest.fail, is_good, review="always").run_sync("task")
