import os
import threading

import pytest

from evalmill_cli.formats.answers import Failure
from tests.support.other_tools import BODY, RIGHT, WRONG, batch_error, batch_line, chat, jsonl


def responses(status="completed", **more):
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": WRONG}]},
        {"type": "message", "content": [{"type": "output_text", "text": RIGHT}]},
    ]
    usage = {"input_tokens": 40, "output_tokens": 20}
    return {"object": "response", "status": status, "output": output, "usage": usage, **more}


def test_each_api_gives_its_replies(tmp_path, read):
    cut = responses("incomplete", incomplete_details={"reason": "max_output_tokens"})
    bodies = [chat(RIGHT), chat(RIGHT, None), {"choices": [{"text": BODY}]}, responses(), cut]
    lines = [batch_line(f"T/{number}", body) for number, body in enumerate(bodies)]
    lines.append({"custom_id": "T/5", "response": {"model": "gpt-x", **chat(WRONG)}, "error": None})
    found = read(jsonl(tmp_path / "a.jsonl", *lines))
    assert [(e.reply.text, e.continues, e.reply.usage.tokens) for e in found.each] == [
        *[(RIGHT, False, 60), (RIGHT, False, None), ("", False, None), (BODY, True, None)],
        *[(RIGHT, False, 60), (RIGHT, False, 60), (WRONG, False, 60)],
    ]
    assert [each.reply.truncated for each in found.each[4:6]] == [False, True]
    assert (found.model, found.each[4].reply.reasoning.text) == ("gpt-x", WRONG)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (batch_error("T/0"), "aborted"),
        (batch_line("T/0", {"error": {"message": "Slow down."}}, 429), "rate_limited"),
        (batch_line("T/0", {}, 500), "server_error"),
        (
            batch_line("T/0", {"error": {"code": "context_length_exceeded"}}, 400),
            "context_overflow",
        ),
        ({"custom_id": "T/0", "response": {"status_code": 400}, "error": "No model."}, "refused"),
        (batch_line("T/0", chat("", finish_reason="content_filter")), "withheld"),
        (batch_line("T/0", responses("failed")), "aborted"),
        (batch_line("T/0", {"choices": []}), "bad_reply"),
    ],
)
def test_a_request_that_failed_is_a_failure_unless_it_was_sent_again(tmp_path, read, line, cause):
    (answer,) = read(jsonl(tmp_path / "a.jsonl", line)).each
    assert answer.reply == Failure(cause, answer.reply.detail)
    again = batch_line("T/0", chat(RIGHT))
    for lines in ([line, again], [again, line]):
        assert [e.reply.text for e in read(jsonl(tmp_path / "a.jsonl", *lines)).each] == [RIGHT]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (batch_line("request-6", chat(RIGHT)), "A custom_id must hold its problem's id"),
        (batch_line("starter_1_Starter/6x", chat(RIGHT)), "A custom_id must hold its problem's id"),
        (batch_line("Starter/6", {**chat(RIGHT), "model": "y"}), "its reply is from 'y'"),
        (batch_line("Starter/6", {"data": []}), 'no "choices" and no "output"'),
        ({"custom_id": "Starter/6"}, 'it has no "response" and no "error"'),
    ],
)
def test_nothing_is_guessed(tmp_path, refusal, line, message):
    path = jsonl(tmp_path / "a.jsonl", batch_line("Starter/6", chat(RIGHT)), line)
    said = refusal("grade", path, "--benchmark", "starter")
    assert "line 2: " in said
    assert message in said


def test_a_word_may_stand_before_the_id_of_any_benchmark(tmp_path, read):
    (answer,) = read(jsonl(tmp_path / "a.jsonl", batch_line("request-Mine/0-3", chat(RIGHT)))).each
    assert "Mine/0" in answer.other_ids


@pytest.mark.slow
def test_output_and_errors_are_graded_together_from_a_pipe(tmp_path, made):
    ids = ["Starter/6", "Starter_6", "Starter/6-1", "Starter/6#2", "task-starter-6_sample_3"]
    lines = [batch_line(each, chat(f"```python\n{RIGHT}```")) for each in ids]
    lines = [batch_error("Starter/0-1"), *lines, batch_line("Starter/6::9", chat(WRONG, ""))]
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=jsonl, args=(tmp_path / "pipe", *lines), daemon=True)
    writer.start()
    done = made("grade", "pipe")
    assert done.kinds == ["passed"] * 5 + ["wrong_answer", "no_code"]
    assert [(e.problem, e.detail) for e in done.failures] == [
        ("Starter/0", "batch_expired: Too late.")
    ]
    assert done.cell.row == "gpt-x"
