"""EvalPlus's rows: inputs alone, whose answers are the reference solution's."""

import re

from evalmill.benchmarks.evalplus_data import with_mbpp_types
from evalmill.benchmarks.inputs import decode_inputs, encode_inputs, encode_json_inputs
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.rules import RULES, rule_for
from evalmill.benchmarks.shapes.fields import Shape, function_name, nested, number_of, task_id_of
from evalmill.benchmarks.shapes.program import joined
from evalmill.files.json_records import Record, brief
from evalmill.languages.python.syntax import parse

# A copy or a subset of an EvalPlus file keeps its input types and its rules for an answer.
_EVALPLUS_IDS = re.compile(r"(HumanEval|Mbpp)/[0-9]+")
_CALLS = "a list of calls, each a list of arguments, such as [[1], [2]] for f(1) and f(2)"


def problem_of(record: Record) -> Problem:
    task_id = task_id_of(record)
    prompt = record.text("prompt")
    entry_point = function_name(record, record.text("entry_point"))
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
        atol=number_of(record, "atol"),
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
    program = joined(prompt, solution)
    if entry_point not in program:
        raise record.error(
            f'neither "prompt" nor "canonical_solution" defines the entry point {entry_point}.'
        )
    return program


def _inputs(record: Record, key: str, task_id: str, family: str | None) -> str:
    if record.fields.get(key) in (None, {}):
        return "[]"
    calls = nested(record, key, list, _CALLS)
    if not all(type(call) is list for call in calls):
        raise record.error(f'"{key}" must be {_CALLS}, not {brief(calls)}.')
    try:
        text = encode_json_inputs(calls)
    except (ValueError, TypeError) as error:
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


def _rule(record: Record, task_id: str, family: str | None) -> str:
    if record.fields.get("rule") is None:
        if family is None:
            return Problem.rule
        return rule_for("mbpp+" if family == "Mbpp" else "humaneval+", task_id)
    rule = record.text("rule")
    if rule not in RULES:
        raise record.error(f'"rule" must be one of {", ".join(sorted(RULES))}, not {brief(rule)}.')
    return rule


_FIELDS = (
    *("task_id", "prompt", "entry_point", "canonical_solution"),
    *("base_input", "plus_input", "atol", "rule"),
)
EVALPLUS = Shape("EvalPlus", ("base_input",), _FIELDS, lambda record, _: problem_of(record))
