"""Hidden inputs that fair rules set aside: those of a type that the problem never speaks of."""

import ast
from typing import Any

from evalmill.benchmarks.inputs import decode_inputs
from evalmill.benchmarks.problem import Problem
from evalmill.languages.python.syntax import parse

_CONTAINERS: dict[str, type] = {kind.__name__: kind for kind in (str, list, tuple, dict, set)}


def sound_inputs(problem: Problem, plus: bool, fair: bool) -> list[list[Any]]:
    """A contract such as "every item is an int" lets "" and {} in where a list is meant."""
    inputs = decode_inputs(problem.plus_inputs if plus else problem.base_inputs)
    if not (plus and fair):
        return inputs
    base = decode_inputs(problem.base_inputs)
    shown = {(place, type(value)) for call in base for place, value in enumerate(call)}
    declared = _declared(problem)

    def is_stray(place: int, value: Any) -> bool:
        if type(value) not in _CONTAINERS.values() or (place, type(value)) in shown:
            return False
        return type(value) is not declared[place] if place in declared else not value

    return [call for call in inputs if not any(map(is_stray, range(len(call)), call))]


def _declared(problem: Problem) -> dict[int, type]:
    """The containers that the signature names, by the argument's place."""
    tree = parse(problem.prompt)
    declared = {}
    for node in tree.body if tree else ():
        if isinstance(node, ast.FunctionDef) and node.name == problem.entry_point:
            for place, argument in enumerate(node.args.args):
                hint = argument.annotation
                name = getattr(hint.value if isinstance(hint, ast.Subscript) else hint, "id", "")
                if name.lower() in _CONTAINERS:
                    declared[place] = _CONTAINERS[name.lower()]
    return declared
