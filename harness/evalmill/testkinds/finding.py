"""Finding a whole program in a reply, by its benchmark's rule if it has one."""

from evalmill.languages.built import BuiltLanguage
from evalmill.languages.reasoning import answer_part
from evalmill.testkinds.kind import GradingContext

_FENCE = "```"


def find_whole(given: GradingContext, reply: str, continues: bool) -> str:
    if given.settings.as_is:
        return reply
    # That rule is for Python. In another language the last block is often how to build it.
    if not given.options.get("last_fences") or isinstance(given.language, BuiltLanguage):
        return given.language.find_script(reply, given.problem.entry_point)
    if continues and _FENCE not in reply:
        return reply.strip()
    text = answer_part(reply, reply, lambda part: _FENCE in part)
    # The lines between the last two that have a fence.
    end = text.rfind("\n", 0, max(text.rfind(_FENCE), 0))
    opening = text.rfind(_FENCE, 0, max(end, 0))
    return text[text.find("\n", opening) + 1 : end] if opening >= 0 else ""
