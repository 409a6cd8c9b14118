"""The benchmarks that another tool's file is graded against."""

from collections.abc import Sequence

from evalmill.benchmarks import NAMED
from evalmill.benchmarks.loading import installed_name, is_published
from evalmill.errors import InputError
from evalmill_cli.formats.answers import Task
from evalmill_cli.formats.right_command import command_line
from evalmill_cli.grade.request import GradeRequest


def benchmarks_for(request: GradeRequest, task: Task) -> Sequence[str]:
    """None at all where the ids must tell."""
    path, own = request.samples, task.grade_with
    if task.ungradable:
        raise InputError(
            f"{path} cannot be graded here: {task.ungradable} Take its own verdicts with "
            f"{command_line('import', path)}."
        )
    if not (own and request.benchmarks):
        return request.benchmarks or ([own] if own else [])
    # Its ids may be bare numbers, which another benchmark has too.
    if all(_is_another(name, own) for name in request.benchmarks):
        raise InputError(
            f"{path} has answers to the problems of {own.removesuffix('+')}, not of "
            f"{' or '.join(request.benchmarks)}. Leave --benchmark out."
        )
    return request.benchmarks


def _is_another(given: str, own: str) -> bool:
    name = installed_name(given) or ""
    built_in = name in NAMED or is_published(name)
    return built_in and given != own and name.removesuffix("+") != own.removesuffix("+")
