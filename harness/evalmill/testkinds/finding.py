"""Finding a whole program in a reply, by its benchmark's rule if it has one."""

from evalmill.languages.reasoning import answer_part
from evalmill.testkinds.kind import GradingContext

_FENCE = "```"


def find_whole(given: GradingContext, reply: str, continues: bool) -> str:
    if given.settings.as_is:
        return reply
    if not given.options.get("last_fences"):
        return given.language.find_script(reply, given.problem.entry_point)
    if continues and _FENCE not in reply:
        return reply.strip()
    lines = answer_part(reply, reply, lambda part: _FENCE in part).split("\n")
    fences = [number for number, line in enumerate(lines) if _FENCE in line]
    return "\n".join(lines[fences[-2] + 1 : fences[-1]]) if len(fences) > 1 else ""
