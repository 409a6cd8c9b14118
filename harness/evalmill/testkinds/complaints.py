"""What a compiler or a failed program said, in words that a model can act on."""

import re
from dataclasses import replace

from evalmill.languages.built import BuiltLanguage
from evalmill.testkinds import feedback
from evalmill.testkinds.feedback import WIDTH, Failure
from evalmill_sandbox.reading import Outcome, Value, read_record

COMPILE_ERROR = "compile_error"
_MOST_ERRORS = 3
_PLACE = re.compile(r"\bsolution\.\w+(?::|: line )([0-9]{1,9})\b")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}\b")
_TEMPORARY = re.compile(r"\S*/(?:cc|rustc)\w{6}[\w./]*")


def errors_in(language: BuiltLanguage, said: str) -> list[tuple[int, str]]:
    """The first few, each with the program's line that was last named before it, or else 0."""
    errors: dict[tuple[int, str], None] = {}
    number = 0
    for line in (each[: 4 * WIDTH] for each in said.splitlines()):
        if place := _PLACE.search(line):
            number = int(place[1])
        if error := re.search(language.error, line):
            errors[number, _TEMPORARY.sub("", error[1]).strip()] = None
            number = 0
    return list(errors)[:_MOST_ERRORS]


def unbuilt(language: BuiltLanguage, code: str, said: str) -> Failure:
    lines, parts = code.count("\n") + 1, ["The program does not compile:"]
    for number, message in errors_in(language, said) or [(0, " ".join(said.split()))]:
        # What follows the program is the tests, which may be hidden.
        where = feedback.quoted("line", code, number) if number <= lines else "\n  after its end"
        parts.append(f"{feedback.shorten(message, WIDTH)}{where}")
    return Failure(COMPILE_ERROR, feedback.printable("\n".join(parts)))


def of_run(language: BuiltLanguage, subject: str, outcome: Outcome, of_tests: bool) -> Failure:
    """For a program that ended with a status other than 0."""
    note = read_record(outcome.note)
    data = note.data if isinstance(note, Value) and isinstance(note.data, bytes) else b""
    said = data.decode(errors="replace")
    if re.search(language.out_of_memory, said, re.MULTILINE):
        return Failure("memory", f"{subject} ran out of memory")
    failure = feedback.exited(subject, outcome.status)
    if of_tests and re.search(language.failed_test, said, re.MULTILINE):
        # A shell's tests fail in silence, and so does a program that a signal ends.
        if said or outcome.status > 0:
            failure = Failure("wrong_answer", "A test failed")
    elif "terminate called after throwing" in said:
        failure = replace(failure, kind="runtime_error")
    said = _ADDRESS.sub("0x...", re.sub(language.noise, "", said, flags=re.MULTILINE))
    words = "\n".join(" ".join(line.split()) for line in said.splitlines() if line.strip())
    reason = f"{failure.reason}:\n{feedback.shorten(words, 2 * WIDTH)}" if words else failure.reason
    return replace(failure, reason=feedback.printable(reason))
