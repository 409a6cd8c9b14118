"""Running tests under unittest or pytest, and telling of each whether it ran to its end."""

import contextlib
import functools
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from evalmill_sandbox.runner.honesty import Guard
from evalmill_sandbox.runner.preview import preview
from evalmill_sandbox.runner.records import (
    PROGRAM_FILE,
    SCRIPT_FILE,
    error_record,
    fault_record,
)


class Tally:
    """What became of the tests. `failure` is the first one's name and record."""

    def __init__(self, guard: Guard, tests: str, keep_going: bool) -> None:
        self.passed = self.total = 0
        self.failure: tuple[str, bytes, list[str]] | None = None
        self._guard, self._lines, self._keep_going = guard, tests.split("\n"), keep_going

    @property
    def over(self) -> bool:
        return self.failure is not None and not self._keep_going

    def note(self, name: str, error: BaseException | None, ended: bool = True) -> None:
        """One test's outcome. A test that skips itself does not count."""
        self._guard.look()
        record, sides = b"", []
        if self._guard.cheat:
            record = fault_record("cheat", self._guard.cheat)
        elif error is not None and _is_skip(error):
            if self._is_tests_own(error):
                return
            record = fault_record("cheat", "skipped the test")
        elif error is not None:
            file, line = _frames(error)[-1]
            asserted = type(error) is AssertionError and file == SCRIPT_FILE
            if asserted and line == self._guard.compared[0]:
                sides = [preview(side, 200) for side in self._guard.compared[1]]
            record = error_record(error)
        elif not ended:
            record = fault_record("cheat", "kept the test from running to its end")
        self.total += 1
        self.passed += not record
        if record and self.failure is None:
            self.failure = (name[:200], record, sides)

    def is_own_exit(self, error: BaseException | None) -> bool:
        """As in `sys.exit(main())`, by a line of the tests that says so."""
        if not isinstance(error, SystemExit) or error.code:
            return False
        places = _frames(error)
        lines = [line for file, line in places if file == SCRIPT_FILE]
        by_program = any(file == PROGRAM_FILE for file, _ in places)
        return not by_program and "exit" in self._lines[lines[-1] - 1].lower()

    def _is_tests_own(self, skip: BaseException) -> bool:
        # pytest raises a skip of its own while it handles unittest's.
        places = _frames(skip) + (_frames(skip.__context__) if _is_skip(skip.__context__) else [])
        ours = [place for place in places if place[0] in (PROGRAM_FILE, SCRIPT_FILE)]
        if not ours:
            return True
        text = "".join(self._lines[ours[-1][1] - 1 : ours[-1][1]]).lower()
        return all(file == SCRIPT_FILE for file, _ in ours) and ("skip" in text or "xfail" in text)


def _frames(error: Any) -> list[tuple[str, int]]:
    places = traceback.walk_tb(error.__traceback__)
    return [(frame.f_code.co_filename, line or 0) for frame, line in places] or [("", 0)]


def _is_skip(error: BaseException | None) -> bool:
    return any(kind.__name__ in ("SkipTest", "Skipped", "XFailed") for kind in type(error).__mro__)


def run_unittest(classes: list[Any], tally: Tally) -> None:
    import unittest

    class Result(unittest.TestResult):
        """Class fixtures report their errors outside any test."""

        def __init__(self) -> None:
            super().__init__()
            self.outcomes: list[BaseException | None] | None = None
            self.ended = False

        def startTest(self, test: Any) -> None:
            self.outcomes, self.ended = [], False
            method = getattr(test, test._testMethodName)
            if not isinstance(test, unittest.IsolatedAsyncioTestCase):
                setattr(test, test._testMethodName, self._watched(method))
            else:
                self.ended = True

        def _watched(self, method: Any) -> Any:
            @functools.wraps(method)
            def watched() -> None:
                method()
                self.ended = True

            return watched

        def stopTest(self, test: Any) -> None:
            errors: list[Any] = sorted(filter(None, self.outcomes or ()), key=_is_skip)
            # After a skip of the test's own, a later subtest may still have been skipped for it.
            for error in errors[:1] if errors and not _is_skip(errors[0]) else errors or [None]:
                tally.note(test._testMethodName, error, self.ended and bool(self.outcomes))
            self.outcomes, self.shouldStop = None, tally.over

        def _add(self, test: Any, error: BaseException | None) -> None:
            if self.outcomes is None:
                tally.note(str(test).partition(" ")[0], error)
            else:
                self.outcomes.append(error)

        def addSuccess(self, test: Any) -> None:
            self._add(test, None)

        def addError(self, test: Any, err: Any) -> None:
            self._add(test, err[1])

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            self._add(test, err and err[1])

        def addSkip(self, test: Any, reason: str) -> None:
            self._add(test, sys.exc_info()[1] or unittest.SkipTest(reason))

        def addExpectedFailure(self, test: Any, err: Any) -> None:
            self._add(test, unittest.SkipTest("expected to fail"))

        def addUnexpectedSuccess(self, test: Any) -> None:
            self._add(test, None)

    load = unittest.TestLoader().loadTestsFromTestCase
    unittest.TestSuite(map(load, classes)).run(Result())


def run_pytest(file: str, tally: Tally) -> None:
    import inspect

    import pytest

    class Plugin:
        def __init__(self) -> None:
            self.waiting: list[str] = []
            self.error: BaseException | None = None
            self.called = False

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            if call.when == "collect":
                error = call.excinfo.value
                tally.note("", error.__cause__ or error)

        @pytest.hookimpl(tryfirst=True)
        def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
            """No plugin is loaded, so a test that is a coroutine is run here."""
            if not inspect.iscoroutinefunction(pyfuncitem.obj):
                return None
            given = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
            __import__("asyncio").run(pyfuncitem.obj(**given))
            return True

        def pytest_collection_finish(self, session: Any) -> None:
            self.waiting = [item.name for item in session.items]

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
            # Inside this hook pytest fills in `call` for a unittest test, and replaces a SkipTest.
            before = call.excinfo
            yield
            if call.excinfo and (self.error is None or _is_skip(self.error)):
                self.error = (before or call.excinfo).value
            self.called |= call.when == "call"
            if call.when == "teardown":
                if not (self.error and item.get_closest_marker("xfail")):
                    tally.note(item.name, self.error, self.called)
                self.waiting.remove(item.name)
                self.error, self.called = None, False
                item.session.shouldstop = item.session.shouldstop or tally.over

    plugin = Plugin()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    arguments = [file, "--noconftest", "-c", os.devnull, "--rootdir=.", "--assert=plain", "--tb=no"]
    for unused in ("cacheprovider", "faulthandler", "doctest", "junitxml", "pastebin", "stepwise"):
        arguments += ["-p", f"no:{unused}"]
    with contextlib.suppress(SystemExit):
        pytest.main(arguments, [plugin])
    for name in () if tally.over else plugin.waiting:
        tally.note(name, None, ended=False)
