"""Finding the JSON in a reply, in time linear in its length."""

import re
from collections.abc import Iterator

from evalmill.languages.reasoning import answer_part

# An interval such as [0, 1) is prose. So is a bracket that no JSON could follow.
_OPENER = re.compile(
    r"""(?P<interval> \[ [-\d] [^\[\]{}()"\n]{0,40} \) )
      | \{ \s*+ (?: ["'}{/#“] | \w++ \s*+ : | $ )
      | \[ \s*+ (?: [\[\]{"'\d/-] | true | false | null | $ )""",
    re.VERBOSE,
)
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|```')
_SCALAR = re.compile(
    r'(?:\A\s*+|```\w*+\s*+)("(?:[^"\\\n]|\\.)*+"|-?\d[\d.eE+-]*+|true|false|null)\s*+(?:```|\Z)'
)
_STRING = re.compile(r'(?:\A|(?<=[\[{,:]))\s*+"(?:[^"\\\n]|\\.)*+"(?=\s*+(?:[,:\]}]|\Z))')
_LINE_START = re.compile(r"(?:^|\n|```\w*)[ \t]*\Z")
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|```|\Z)")


def json_spans(reply: str) -> list[str]:
    """The stretches that are meant as JSON, valid or not, in order.

    Those set apart on their own lines hide those in the prose. A value inside another is never
    one, so half of a broken answer cannot pass for a whole.
    """
    spans = list(_bracketed(text := _answer(reply)))
    if not spans or _SCALAR.fullmatch(text.strip()):
        return _SCALAR.findall(text)
    return [span for span, apart in spans if apart] or [span for span, _ in spans]


def every_span(reply: str) -> list[str]:
    return [span for span, _ in _bracketed(_answer(reply))]


def _answer(reply: str) -> str:
    text = reply.removeprefix("\ufeff")
    masked = _STRING.sub(lambda string: '"' * len(string[0]), text)
    return answer_part(text, masked, lambda part: _OPENER.search(part) or _SCALAR.search(part))


def _bracketed(text: str) -> Iterator[tuple[str, bool]]:
    position = 0
    while opener := _OPENER.search(text, position):
        if opener["interval"]:
            position = opener.end()
            continue
        start = opener.start()
        position = _end_of(text, start)
        before = ("." if start > 80 else "") + text[max(0, start - 80) : start]
        span = text[start:position].rstrip()
        ends_its_line = _LINE_END.match(text, position)
        yield span, bool(ends_its_line and (_LINE_START.search(before) or "\n" in span))


def _end_of(text: str, start: int) -> int:
    """After the bracket that closes the one at `start`; failing that, at a fence or the end."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == "```":
            return token.start()
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return len(text)
