"""Whether a harness's validators and selector can judge a benchmark's problems at all."""

from collections.abc import Iterator, Sequence

from evalmill.assembly import check_language
from evalmill.errors import InputError
from evalmill.languages import PYTHON
from evalmill.settings import HarnessSettings, mentions
from evalmill.validators.sandboxed import can_be_imported, has_base_inputs
from evalmill_scheduler.spec.parts import validator_names, working_parts
from evalmill_scheduler.spec.sweep import PlannedCell

_NEED_BASE = {"base-tests", "agreement"}


def _sorts_beside_python(cell: PlannedCell) -> set[tuple[str, str]]:
    return {(each.language, each.kind) for each in cell.problems if each.language != PYTHON}


def _check_languages(cells: Sequence[PlannedCell]) -> None:
    """Each part says for itself what it cannot do, however deep it is in others."""
    checked = set()
    for cell in cells:
        agents = [m.agent for m in (cell.model, *cell.helpers.values()) if m.agent is not None]
        for sort in sorted(_sorts_beside_python(cell)):
            if (key := (sort, cell.harness.model_dump_json(), repr(agents))) not in checked:
                checked.add(key)
                try:
                    check_language(cell.harness, agents, *sort)
                except InputError as error:
                    raise InputError(f"{cell.column}: {error}") from None


def check_validators(cells: Sequence[PlannedCell]) -> None:
    _check_languages(cells)
    for cell in cells:
        names, benchmark = validator_names(cell.harness.validators), cell.benchmark.name
        repairs = cell.harness.max_attempts > 1
        if repairs and names == {"base-tests"} and not any(p.has_base for p in cell.problems):
            others = '"runs" or "judge"'
            if _sorts_beside_python(cell):
                others = '"compiles", which repairs from the errors of a build, or "judge"'
            raise InputError(
                f"{benchmark} has only hidden tests, so base-tests can never call for a repair. "
                'In [harness], set validators = ["hidden-tests"] to repair with those, for a score '
                f"that is not comparable with others. Or name other validators, such as {others}, "
                "or set max_attempts = 1."
            )
        if "tests" in names and not all(map(can_be_imported, cell.problems)):
            raise InputError(
                f"the validator tests imports the program and calls its function, and {benchmark} "
                "has scripts or methods. Use base-tests, or add the tests to the benchmark."
            )


def check_selectors(cells: Sequence[PlannedCell]) -> None:
    for cell in cells:
        if cell.harness.candidates == 1:
            continue
        can_write_tests = all(kind == "stdio" for _, kind in _sorts_beside_python(cell))
        if any(problem.has_base for problem in cell.problems):
            only_agrees = _deciders(cell.harness) == {"agreement"}
            if only_agrees and not any(map(has_base_inputs, cell.problems)):
                fix = 'Give it inputs = "own", or set' if can_write_tests else "Set"
                raise InputError(
                    f"the base tests of {cell.benchmark.name} are code, so agreement has no inputs "
                    f'to run. {fix} select = "base-tests".'
                )
            continue
        checks = validator_names(cell.harness.validators)
        if (names := _deciders(cell.harness) or checks) <= _NEED_BASE:
            fix = 'select = "own-tests" or "judge"'
            if not can_write_tests:
                fix = 'select = "judge", or validators = ["compiles"] and no select'
            raise InputError(
                f"{cell.benchmark.name} has only hidden tests, so {' and '.join(sorted(names))} "
                f"cannot tell one candidate from another. In [harness], set {fix}."
            )


def _deciders(harness: HarnessSettings) -> set[str]:
    """The selectors, each under the name of the tests that it goes by."""
    parts = working_parts([harness.select])
    return {"own-tests" if options.get("inputs") == "own" else name for name, options in parts}


def blind_spots(cells: Sequence[PlannedCell]) -> Iterator[str]:
    """A warning for each validator, selector or trace that sees nothing of some problems."""
    for cell in cells:
        names, problems = validator_names(cell.harness.validators), cell.problems
        of_all = f"of the {len(problems):,} problems from {cell.benchmark.name}"
        count = sum(not each.has_base for each in problems)
        for name in sorted(_deciders(cell.harness) & _NEED_BASE) if count else ():
            yield f"{name} cannot select for {count:,} {of_all}: they have no base tests."
        coded = sum(each.has_base and not has_base_inputs(each) for each in problems)
        if coded and "agreement" in _deciders(cell.harness):
            yield f"agreement cannot select for {coded:,} {of_all}: their base tests are code."
        if cell.harness.max_attempts == 1 and (cell.harness.candidates == 1 or cell.harness.select):
            continue
        if cell.harness.max_attempts > 1 and mentions(cell.harness.repair, {"trace"}):
            if not names & {"base-tests", "hidden-tests"}:
                yield 'trace shows only a base test that failed. Add "base-tests" to validators.'
            elif blind := count + coded:
                yield f"trace adds nothing for {blind:,} {of_all}: they have no base inputs."
        if "base-tests" in names and count:
            yield f"base-tests passes any program for {count:,} {of_all}: they have no base tests."
        for name in sorted(names & {"prompt-examples", "runs"}):
            if count := sum(each.language != PYTHON for each in problems):
                yield f"{name} only builds the program for {count:,} {of_all}: they are not Python."
            elif count := sum(not can_be_imported(each) for each in problems):
                yield (
                    f"{name} checks only the syntax for {count:,} {of_all}: their programs are "
                    "scripts or methods."
                )
