"""The driver that runs a script as LiveCodeBench and APPS do: as a function, on faked streams.

Their quirks are kept, since published scores depend on them, but threads are awaited. A call
returns what one of `script` does.
"""

import ast
import io
import sys
import threading
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from evalmill_sandbox.runner.loading import UNWATCHED, Stop, Watcher, compiled, new_module
from evalmill_sandbox.runner.records import error_record

_FUNCTION = "wrapped_function"
_MAIN_GUARD = "__name__ == '__main__'"


def load(
    program: dict[str, Any], watcher: Watcher = UNWATCHED
) -> Callable[[bytes], tuple[int, bytes, bytes]]:
    """Options: `like`, "livecodebench" or "apps"; `most_output`."""
    like_apps, most = program["options"]["like"] == "apps", program["options"]["most_output"]
    tree = compiled(program["source"], flags=ast.PyCF_ONLY_AST)
    if not like_apps and "class Solution" in program["source"] and _has_solution(tree):
        raise Stop("raised", "AttributeError: a script may not have a class named Solution")
    code = compiled(_as_function(tree, program["source"], like_apps), one_file=True)
    real_input = sys.stdin
    names = vars(new_module("tmp_sol", program))
    exec(code, names)
    function = names[_FUNCTION]

    def call(given: bytes) -> tuple[int, bytes, bytes]:
        text, status, notes = given.decode("utf-8", "surrogatepass"), 0, []
        _fake_reads(real_input, text)
        sys.stdin = io.StringIO(text) if like_apps else _Input(text, given)
        sys.stdout = output = _Output()
        if like_apps:
            names["open"] = lambda *_, **__: io.StringIO(text)
        threading.excepthook = lambda failure: notes.append(_note(failure.exc_value))
        try:
            with watcher:
                function()
        except SystemExit:
            pass
        except BaseException as error:
            status, notes = 1, [_note(error)]
        _await_threads()
        if output.tell() > most:
            raise Stop("too_large")
        return status, output.getvalue().encode("utf-8", "surrogatepass"), b"".join(notes[:1])

    return call


def _note(error: BaseException | None) -> bytes:
    return b"" if error is None or isinstance(error, SystemExit) else error_record(error)


def _await_threads() -> None:
    ours = threading.current_thread()
    while others := [each for each in threading.enumerate() if not (each.daemon or each is ours)]:
        others[0].join()


def _has_solution(tree: ast.Module) -> bool:
    return "class Solution" in ast.unparse(tree)


def _as_function(tree: ast.Module, source: str, like_apps: bool) -> ast.Module:
    """Imports, then a function of all the rest. APPS takes out only those on the first lines."""
    body = tree.body
    if not like_apps and body and isinstance(last := body[-1], ast.If):
        body = body[:-1] + last.body if ast.unparse(last.test) == _MAIN_GUARD else body
    imports = list(filter(_is_import, body))
    if like_apps:
        first = takewhile(lambda line: line.startswith(("import ", "from ")), source.split("\n"))
        lines = len(list(first))
        imports = [each for each in imports if each.lineno <= lines]
    wrapper: Any = ast.parse(f"def {_FUNCTION}(): pass").body[0]
    wrapper.body += [each for each in body if each not in imports]
    return ast.Module([*imports, wrapper], [])


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


class _Output(io.StringIO):
    def close(self) -> None:
        pass


def _fake_reads(stream: Any, text: str) -> None:
    """For a program that took `stdin` as it was imported. Its lines have lost their ends."""
    lines = iter(text.split("\n"))
    stream.read = lambda *_: text
    stream.readline = lambda *_: next(lines)
    stream.readlines = lambda *_: text.split("\n")


class _Input:
    """It cannot be iterated over. Any read but `readline` gives the whole input, every time."""

    def __init__(self, text: str, data: bytes) -> None:
        self._text, self._rest, self.buffer = text, io.StringIO(text), _Bytes(data)

    def read(self, *size: int) -> str:
        return self._text

    def readlines(self, *size: int) -> list[str]:
        return self._text.split("\n")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rest, name)


class _Bytes:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def read(self, *size: int) -> bytes:
        return self._data

    def readline(self, *size: int) -> bytes:
        return self._data.partition(b"\n")[0] + b"\n"
