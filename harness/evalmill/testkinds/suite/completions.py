"""The program in a reply to a problem in a built language.

A problem's options may say how its authors put a bare completion together. `cut_at` lists the
strings that end it. Then either `closing` is added, as their tests would add it, or it ends where
its `open_braces` are closed, or else at `unclosed_at`.
"""

import re
from collections.abc import Mapping
from typing import Any

from evalmill.testkinds.kind import GradingContext


def find_built(given: GradingContext, reply: str, continues: bool) -> str:
    """`continues`: the reply follows the start of the program, which is usually the prompt."""
    options, name = given.options, given.problem.entry_point
    start: str = options.get("start", given.problem.prompt)
    if options.get("prose"):
        start, continues = "", False
    if given.settings.as_is:
        return start + reply + options.get("closing", "") if continues else reply
    if continues and "cut_at" in options:
        return _as_its_authors(start, reply, options) if reply.strip() else ""
    if not name:
        return given.language.find_program(start + reply if continues else reply)
    return given.language.find_function(reply, start, name, continues, given.settings)


def _as_its_authors(start: str, reply: str, options: Mapping[str, Any]) -> str:
    ends = [end for stop in options["cut_at"] if (end := reply.find(stop)) >= 0]
    body = reply[: min(ends, default=len(reply))]
    if "open_braces" not in options:
        return start + body + str(options.get("closing", ""))
    body = _until_closed(body, options["open_braces"], options.get("unclosed_at", ""))
    # They ask without the last line break, which a completion from elsewhere may not bring.
    return (start.rstrip() if body.startswith("\n") else start) + body + "\n"


def _until_closed(body: str, depth: int, unclosed_at: str) -> str:
    """Braces in strings and comments count too, as they do for the authors."""
    for brace in re.finditer(r"[{}]", body):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return body[: brace.end()]
    if unclosed_at and unclosed_at in body:
        return body.partition(unclosed_at)[0] + "}"
    return body[: body.rfind("}") + 1] or body
