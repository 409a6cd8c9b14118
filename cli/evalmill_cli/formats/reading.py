"""The answers in a file of any kind that has some."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evalmill.benchmarks import samples
from evalmill.errors import InputError
from evalmill.files.text import size_text
from evalmill.reply import Reply
from evalmill_cli.formats import batch, bigcode, inspect_log, lm_eval
from evalmill_cli.formats.answers import Answer, Answers
from evalmill_cli.formats.kinds import Kind
from evalmill_cli.formats.opening import Opened, open_file

_READERS = {
    Kind.lm_eval: lm_eval.read_answers,
    Kind.inspect: inspect_log.read_answers,
    Kind.batch: batch.read_answers,
}


def answers_to_grade(
    path: Path, benchmarks: Sequence[str], open_benchmark: bigcode.Open
) -> Answers:
    if path.is_dir():
        return Answers(map(Answer.of, samples.read_samples(path)))
    file = open_file(path, "samples file", samples.MAX_FILE_BYTES)
    if file.kind is Kind.bigcode:
        return _limited(bigcode.read_answers(file, benchmarks, open_benchmark), file)
    if file.kind in _READERS:
        return read_answers(file)
    return Answers(map(Answer.of, samples.read_samples(path, file.lines)))


def read_answers(file: Opened) -> Answers:
    return _limited(_READERS[file.kind](file), file)


def _limited(answers: Answers, file: Opened) -> Answers:
    def checked() -> Iterator[Answer]:
        for count, answer in enumerate(answers.each, 1):
            if count > samples.MAX_SAMPLES:
                raise samples.too_many(file.path)
            reply = answer.reply
            if isinstance(reply, Reply) and len(reply.text) > samples.MAX_SAMPLE_BYTES:
                raise InputError(
                    f"The {answer.place}: it is longer than the limit of "
                    f"{size_text(samples.MAX_SAMPLE_BYTES)} a sample. Shorten or remove it."
                )
            yield answer

    return replace(answers, each=checked())
