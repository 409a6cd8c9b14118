"""Benchmarks in EvalPlus's JSONL format."""

import io
import keyword
import re
from collections.abc import Iterable
from pathlib import Path

from evalmill.benchmarks.evalplus_data import with_mbpp_types
from evalmill.benchmarks.inputs import decode_inputs, encode_inputs, encode_json_inputs
from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.benchmarks.rules import RULES, rule_for
from evalmill.errors import InputError
from evalmill.files.json_records import Record, brief, read_records
from evalmill.files.text import read_lines, size_text
from evalmill.languages.python.syntax import parse

MAX_BYTES = 256 << 20
MAX_TASK_ID_LENGTH = 200

# A copy or a subset of an EvalPlus file keeps its input types and its rules for an answer.
_EVALPLUS_IDS = re.compile(r"(HumanEval|Mbpp)/[0-9]+")


def read_benchmark(name: str, path: Path) -> Benchmark:
    lines = read_lines(path, what="benchmark file", max_bytes=MAX_BYTES)
    return _benchmark(name, lines, f"benchmark file {path}")


def parse_benchmark(name: str, text: str) -> Benchmark:
    """The benchmark that a JSONL text holds. Nothing in it is run."""
    if len(text) > MAX_BYTES:
        raise InputError(
            f"The benchmark {name} is larger than the limit of {size_text(MAX_BYTES)}. Split it."
        )
    return _benchmark(name, io.StringIO(text, newline=None), f"benchmark {name}")


def task_id_of(record: Record) -> str:
    """Numbers count as ids too: MBPP's own files have them."""
    value = record.fields.get("task_id")
    task_id = str(value) if type(value) is int else record.text("task_id").strip()
    if not 0 < len(task_id) <= MAX_TASK_ID_LENGTH or not task_id.isprintable():
        raise record.error(
            f'"task_id" must be 1 to {MAX_TASK_ID_LENGTH} printable characters, not {brief(value)}.'
        )
    return task_id


def _benchmark(name: str, lines: Iterable[str], source: str) -> Benchmark:
    problems = []
    seen: dict[str, int] = {}
    for record in read_records(lines, source):
        problem = problem_of(record)
        if problem.task_id in seen:
            raise record.error(
                f"task_id {brief(problem.task_id)} is also on line {seen[problem.task_id]}. "
                "Give each problem its own."
            )
        seen[problem.task_id] = record.line
        problems.append(problem)
    if not problems:
        raise InputError(f"The {source} holds no problems. It needs one JSON object a line.")
    return Benchmark(name, tuple(problems))


def problem_of(record: Record) -> Problem:
    task_id = task_id_of(record)
    prompt = record.text("prompt")
    entry_point = record.text("entry_point").strip()
    if not entry_point.isidentifier() or keyword.iskeyword(entry_point):
        raise record.error(f'"entry_point" must be a function\'s name, not {brief(entry_point)}.')
    known = _EVALPLUS_IDS.fullmatch(task_id)
    family = known[1] if known else None
    if not record.fields.get("base_input"):
        raise record.error(
            '"base_input" is missing or empty. Give at least one call as a list of arguments, '
            "such as [[1, 2], [3, 4]] for f(1, 2) and f(3, 4)."
        )
    return Problem(
        task_id=task_id,
        prompt=prompt,
        entry_point=entry_point,
        reference=_reference(record, prompt, entry_point),
        base_inputs=_inputs(record, "base_input", task_id, family),
        plus_inputs=_inputs(record, "plus_input", task_id, family),
        atol=_atol(record),
        rule=_rule(record, task_id, family),
    )


def _reference(record: Record, prompt: str, entry_point: str) -> str:
    solution = record.text("canonical_solution")
    if not solution.strip():
        raise record.error('"canonical_solution" is empty. It computes the expected outputs.')
    # A prompt in plain words cannot go before a solution that is a whole program.
    whole = re.search(rf"^def[ \t]+{entry_point}[ \t]*\(", solution, re.MULTILINE)
    if whole and parse(prompt) is None:
        return solution
    glued = prompt.endswith(("\n", " ", "\t")) or solution.startswith("\n")
    program = prompt + ("" if glued else "\n") + solution
    if entry_point not in program:
        raise record.error(
            f'neither "prompt" nor "canonical_solution" defines the entry point {entry_point}.'
        )
    return program


def _inputs(record: Record, key: str, task_id: str, family: str | None) -> str:
    calls = record.fields.get(key)
    if calls is None or calls == {}:
        return "[]"
    if not isinstance(calls, list) or not all(type(call) is list for call in calls):
        raise record.error(
            f'"{key}" must be a list of calls, each a list of arguments, such as '
            f"[[1], [2]] for f(1) and f(2), not {brief(calls)}."
        )
    try:
        text = encode_json_inputs(calls)
    except ValueError as error:
        raise record.error(f'"{key}" has a wrong tag: {error}.') from None
    if family != "Mbpp":
        return text
    plain = decode_inputs(text) if '{"$' in text else calls
    try:
        typed = with_mbpp_types(task_id, plain)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise record.error(
            f'"{key}" does not have the input types of MBPP+\'s {task_id} ({error}). '
            "If this is another problem, give it an id that does not start with Mbpp/."
        ) from None
    return text if typed is plain else encode_inputs(typed)


def _atol(record: Record) -> float:
    atol = record.fields.get("atol")
    if atol is None:
        return 0.0
    if type(atol) not in (int, float) or not 0 <= atol < 1e308:
        raise record.error(f'"atol" must be a number, 0 or more, not {brief(atol)}.')
    return float(atol)


def _rule(record: Record, task_id: str, family: str | None) -> str:
    if record.fields.get("rule") is None:
        if family is None:
            return Problem.rule
        return rule_for("mbpp+" if family == "Mbpp" else "humaneval+", task_id)
    rule = record.text("rule")
    if rule not in RULES:
        raise record.error(f'"rule" must be one of {", ".join(sorted(RULES))}, not {brief(rule)}.')
    return rule
