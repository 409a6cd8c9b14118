"""Keeping what the answer needs, and dropping demos and self-tests.

In the answer's own block a statement stays unless it is a demo or serves only one. From any
other block, a statement is taken only if the answer needs it.
"""

import ast
import builtins
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from evalmill.languages.python.definitions import is_main_guard
from evalmill.languages.python.statements import (
    TALKS,
    TEST_TOOLS,
    Statement,
    is_code,
    is_definition,
    is_import,
    is_plain,
    is_setting,
    is_standard_star_import,
    talks,
)

_BUILT_INS = frozenset(dir(builtins))


def prune(found: Sequence[Statement], answer: Statement, entry_point: str) -> list[Statement]:
    """The program's statements, in an order in which they can run."""
    place = found.index(answer)
    usable = [
        each
        for index, each in enumerate(found)
        if _is_usable(each, answer, entry_point) or (index < place and _is_shadowed(each, answer))
    ]
    usable = _without_clobbering(usable, answer, entry_point)
    graph = _Graph(usable, answer, entry_point)
    graph.need([answer, *filter(is_standard_star_import, usable[: usable.index(answer)])])
    graph.need(_bystanders(usable, answer, graph))
    kept = [each for each in usable if each in graph.needed]
    # "Remember to import it" may come last.
    return sorted(kept, key=lambda each: not _goes_first(each, answer))


def _is_usable(statement: Statement, answer: Statement, entry_point: str) -> bool:
    if statement is answer:
        return True
    names = statement.names
    if entry_point in names.binds:
        # Besides the answer: a wrapper around it, or an earlier version that it may build on.
        wraps = entry_point in names.reads - names.calls
        at_home = statement.block == answer.block and not is_import(statement)
        if statement.node is None or entry_point in names.calls or not (wraps or at_home):
            return False
    if statement.block > answer.block and isinstance(statement.node, ast.ImportFrom):
        # A usage example imports from the file in which it imagines the answer.
        module = (statement.node.module or "").partition(".")[0]
        return module in sys.stdlib_module_names or module in ("numpy", "sympy")
    return not is_main_guard(statement)


def _is_shadowed(statement: Statement, answer: Statement) -> bool:
    """An import of several names, one of which the answer then takes over."""
    several = len(statement.names.binds) > 1
    return statement.block == answer.block and is_import(statement) and several


def _without_clobbering(
    found: Sequence[Statement], answer: Statement, entry_point: str
) -> list[Statement]:
    """Less a demo's variables that would replace a name of the answer's, or `sum` or `list`."""
    calls = [each for each in found if entry_point in each.names.calls]
    examples = {each.block for each in calls}
    arguments = {name for each in calls for name in each.names.reads | each.names.binds}
    kept: list[Statement] = []
    taken = arguments & _BUILT_INS
    below = in_demo = False
    for each in found:
        names = each.names
        in_demo = in_demo or (below and entry_point in names.calls and talks(each))
        replaces = names.binds - names.reads - {entry_point}
        if below and is_plain(each):
            shown = in_demo or (each.block > answer.block and each.block in examples)
            if not taken.isdisjoint(replaces if shown else replaces & _BUILT_INS):
                continue
        if not in_demo and each.block <= answer.block:
            taken |= names.binds
        below = below or each is answer
        kept.append(each)
    return kept


class _Graph:
    """The links by name from statement to statement. Each is followed once."""

    def __init__(self, found: Sequence[Statement], answer: Statement, entry_point: str) -> None:
        self.needed: set[Statement] = set()
        self._position = {statement: index for index, statement in enumerate(found)}
        self.readers = _index(found, lambda each: each.names.reads | each.names.reads_later)
        self.users = self._users_of(entry_point)
        self._drivers = {entry_point}.union(
            *(each.names.binds for each in self.users if entry_point in each.names.reads_later)
        )
        candidates = [
            each
            for each in found
            if not self._is_plain_demo(each)
            and not (entry_point in each.names.binds and self._replaces(each, answer, entry_point))
        ]
        self._writers = _current_writers(candidates, answer)
        self._changers = _index(candidates, lambda each: each.names.changes_later)
        self._followed: set[str] = set()
        self.strays = _strays(found)
        variables = {name for each in found if is_plain(each) for name in each.names.binds}
        quiet = [
            each
            for each in candidates
            if each.block == answer.block and is_plain(each) and not talks(each)
            if each not in self.users and each not in self.strays
        ]
        # Whatever reads a variable may change it, by way of an alias or a call.
        self._handlers = _index(quiet, lambda each: each.names.reads & variables)

    def need(self, roots: Iterable[Statement]) -> None:
        pending = list(roots)
        while pending:
            statement = pending.pop()
            if statement in self.needed:
                continue
            self.needed.add(statement)
            names = statement.names
            for name in names.reads | names.reads_later | names.binds:
                # What is read at once can only have been written above.
                lasting = name in names.reads_later or is_definition(statement)
                limit = len(self._position) if lasting else self._position[statement]
                writers = self._writers.get(name)
                while writers and (self._position[writers[0]] < limit or is_import(writers[0])):
                    pending.append(writers.popleft())
                pending.extend(self._set_up_calls(name))
                pending.extend(self._handlers.pop(name, ()))

    def _set_up_calls(self, name: str) -> list[Statement]:
        """The statements that change `name` by way of a function, such as `fill_table()`."""
        calls = []
        functions = self._changers.pop(name, [])
        while functions:
            function = functions.pop()
            if function in self.users:
                continue
            for called in function.names.binds - self._followed:
                self._followed.add(called)
                for reader in self.readers.get(called, ()):
                    if called in reader.names.reads_later:
                        functions.append(reader)
                    elif reader not in self.users and not reader.names.calls & TALKS:
                        calls.append(reader)
        return calls

    def _users_of(self, entry_point: str) -> set[Statement]:
        """The statements that lead to the entry point, or to a value that it computed."""
        users: set[Statement] = set()
        pending, seen = [entry_point], {entry_point}
        while pending:
            for reader in self.readers.get(pending.pop(), ()):
                if reader not in users and reader.node is not None:
                    users.add(reader)
                    pending.extend(reader.names.binds - seen)
                    seen.update(reader.names.binds)
        return users

    def _is_plain_demo(self, statement: Statement) -> bool:
        """Runs the entry point only to show or check the result, whatever names it touches."""
        names = statement.names
        runs_it = not names.calls.isdisjoint(self._drivers)
        if isinstance(statement.node, ast.Expr) and not names.changes.isdisjoint(self._drivers):
            runs_it |= bool(names.calls - {"setattr"}) or talks(statement)  # check(candidate)
        return runs_it and bool(names.calls & TALKS or not names.binds)

    def _replaces(self, statement: Statement, answer: Statement, entry_point: str) -> bool:
        below = self._position[statement] > self._position[answer]
        return below and entry_point not in statement.names.reads


def _strays(found: Sequence[Statement]) -> set[Statement]:
    """What uses a name that nothing defines: a formula in prose, or a call to absent tests."""
    known = {*_BUILT_INS, *(name for each in found for name in each.names.binds)}
    if "*" in known:
        return set()
    plain = (each for each in found if is_plain(each) and not isinstance(each.node, ast.Return))
    return {each for each in plain if not each.names.reads <= known}


def _current_writers(found: Sequence[Statement], answer: Statement) -> dict[str, deque[Statement]]:
    """Who writes each name, less the drafts: a block that binds it anew replaces those before."""
    writers: dict[str, deque[Statement]] = defaultdict(deque)
    for statement in found:
        names = statement.names
        for name in names.binds | names.changes:
            earlier = writers[name]
            anew = name in names.binds and name not in names.reads
            if anew and earlier and earlier[-1].block != statement.block:
                if statement.node is None and statement.block != answer.block:
                    continue
                if earlier[-1].block < answer.block or earlier[-1].node is None:
                    earlier.clear()
            writers[name].append(statement)
    return writers


def _bystanders(found: Sequence[Statement], answer: Statement, graph: _Graph) -> list[Statement]:
    """What the answer's block holds that is neither needed by name nor part of a demo.

    It may still matter, as `sys.setrecursionlimit` does.
    """
    home = [each for each in found if each.block == answer.block and each not in graph.needed]
    defined = {name for each in found if is_definition(each) for name in each.names.binds}
    demos = {each for each in home if each in graph.users or _is_demo(each, defined)}
    demos |= graph.strays.intersection(home)
    below = found[found.index(answer) + 1 :]
    first = next((index for index, each in enumerate(below) if each in demos), len(below))
    demos.update(each for each in below[first:] if not is_setting(each))

    # A demo's variables go with it: those it reads, and whatever reads those it makes.
    variables = _index(home, lambda each: () if is_import(each) else each.names.binds)
    readers = _index(home, lambda each: each.names.reads | each.names.reads_later)
    pending = [each for each in home if each in demos]
    while pending:
        demo = pending.pop()
        linked = [
            each
            for name in demo.names.reads
            for each in variables.pop(name, ())
            if not is_definition(each)
        ]
        if not is_import(demo):
            linked += [each for name in demo.names.binds for each in readers.pop(name, ())]
        pending.extend(set(linked) - demos)
        demos.update(linked)

    # An import that nothing uses is the model's own mistake; one that a demo uses goes with it.
    shown = TEST_TOOLS.union(*(each.names.reads | each.names.reads_later for each in demos))
    return [
        each
        for each in home
        if each not in demos
        and not (is_import(each) and each.names.binds <= shown)
        and (each.node is not None or (is_code(each) and not each.names.binds))
    ] + [each for each in found if each.block != answer.block and is_setting(each)]


def _is_demo(statement: Statement, defined: set[str]) -> bool:
    names = statement.names
    if statement.node is None:
        return not statement.text.startswith("return")
    if isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant):
        return False
    return (
        not is_code(statement)
        or talks(statement)
        or (not is_definition(statement) and not names.calls.isdisjoint(defined))
    )


def _goes_first(statement: Statement, answer: Statement) -> bool:
    return statement.block > answer.block and is_import(statement)


def _index(
    found: Iterable[Statement], keys: Callable[[Statement], Iterable[str]]
) -> dict[str, list[Statement]]:
    index: dict[str, list[Statement]] = defaultdict(list)
    for statement in found:
        for key in keys(statement):
            index[key].append(statement)
    return index
