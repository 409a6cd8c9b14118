"""A row's prompt and reference solution, where either may be words, a start or a whole program."""

import ast
import re

from evalmill.benchmarks.shapes.fields import REFERENCE_FIELDS, optional_text
from evalmill.files.json_records import Record
from evalmill.languages.python.syntax import parse


def as_program(prompt: str) -> str:
    """The prompt as code that can be run, or "" if it is words."""
    for text in (prompt, f"{prompt.rstrip()}\n        pass\n"):
        if (tree := parse(text)) and defined_in(tree):
            return text
    return ""


def defined_in(tree: ast.Module | None) -> list[str]:
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return [node.name for node in tree.body if isinstance(node, kinds)] if tree else []


def imports_of(program: str) -> str:
    tree = parse(program)
    found = (
        (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
        if tree
        else ()
    )
    return "".join(f"{ast.unparse(node)}\n" for node in found)


def joined(prompt: str, solution: str) -> str:
    glued = prompt.endswith(("\n", " ", "\t")) or solution.startswith("\n")
    return prompt + ("" if glued else "\n") + solution


def reference_of(record: Record, prompt: str) -> str:
    """A whole program, or "" if the row has none."""
    solution = optional_text(record, *REFERENCE_FIELDS)
    if not solution.strip():
        return ""
    if not (start := as_program(prompt)):
        return solution
    if re.match(r"\s*?^[ \t]", solution, re.MULTILINE) or parse(solution) is None:
        return joined(prompt, solution)
    return solution if "from __future__" in solution else f"{start}\n{solution}"
