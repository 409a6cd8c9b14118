"""Reading only parts of an answer that is too long to parse, so that none takes long."""

from collections.abc import Callable

from evalmill.languages.python.syntax import MAX_PARSED_CHARACTERS

_REACH = 50_000


def in_excerpts(find: Callable[[str], str], text: str, name: str = "") -> str:
    """Code that runs across a gap, as a huge table does, gets back what was left out."""
    shorter, gaps = excerpts(text, name)
    code = find(shorter)
    for comment, left_out in gaps.items():
        code = code.replace(comment, text[left_out], 1)
    return code


def excerpts(text: str, name: str = "") -> tuple[str, dict[str, slice]]:
    """What is near the text's ends, its last fence and the last definition of `name`.

    A comment stands in for each gap.
    """
    if len(text) <= MAX_PARSED_CHARACTERS:
        return text, {}
    definition = max(text.rfind(f"{word} {name}") for word in ("def", "class")) if name else 0
    parts: list[str] = []
    gaps: dict[str, slice] = {}
    done = last = 0
    for place in sorted({max(definition, 0), max(text.rfind("```"), 0), len(text)}):
        start, end = last + _REACH, place - _REACH
        if start < end:
            # Between lines, unless they are very long.
            start = text.rfind("\n", start - _REACH // 2, start) + 1 or start
            end = max(text.find("\n", end, end + _REACH // 2), end)
            gaps[comment := f"# Characters {start} to {end} are not read."] = slice(start, end)
            parts += text[done:start], comment
            done = end
        last = place
    return "".join([*parts, text[done:]]), gaps
