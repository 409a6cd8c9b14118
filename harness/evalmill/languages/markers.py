"""The markers of a model's thinking and of the end of its turn, and where a text has them."""

import heapq
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

Pair = tuple[str, str]

# A prompt may ask for its answer in tags like these.
_ORDINARY_WORDS = ("thought", "thoughts", "reasoning", "scratchpad", "analysis")
ORDINARY: tuple[Pair, ...] = tuple((f"<{word}>", f"</{word}>") for word in _ORDINARY_WORDS)
BARE_HARMONY = ("analysis", "assistantfinal")
KNOWN: tuple[Pair, ...] = (
    ("<think>", "</think>"),  # DeepSeek, Qwen, GLM and most others
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("<seed:thinking>", "</seed:thinking>"),
    ("<mm:think>", "</mm:think>"),  # MiniMax
    ("<longcat_think>", "</longcat_think>"),
    ("[THINK]", "[/THINK]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),  # Kimi K3
    ("<|channel>thought", "<channel|>"),  # Gemma 4
    ("<|channel|>analysis", "<|channel|>final"),  # harmony, which gpt-oss writes
    BARE_HARMONY,  # The same, from a server that drops special tokens
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    ("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    *ORDINARY,
)
# What some formats put beside their markers. It is neither thinking nor answer.
FRAME = (
    r"(?: (?:<\|end\|>)? <\|start\|>assistant | (?:[ ]?<\|constrain\|>\w{1,20})? <\|message\|>"
    r"  | <\|open\|>response<\|sep\|> | <\|START_RESPONSE\|> | <\|begin_of_solution\|> )"
)
SPECIAL_TOKEN = r"""(?:
      <[|｜][^\s<>|｜]{1,40}[|｜]> | </s> | ^[ ]?<s> | \[/?INST\] | \[EOS\]
    | <(?: eos | bos | pad | EOT | (?:start|end)_of_turn | turn\| | \|turn | file_sep
         | fim_[a-z]{3,6} | endoftext | end_of_text | seed:eos | extra_id_[0-9] )>
)"""

# The channel's name is stuck to the first word, which no prose and hardly any code has.
_BARE_OPENING = re.compile(
    r"\s*+((?:assistant)?analysis)(?=[^\W\d_a-z]|\*\*[A-Z]|1\. )"
    r"(?!\w*+(?:(?:, ?\w++){0,8} ?=|[(\[]|\.[a-z_]))"
)
_SHORT_STRING = re.compile(
    r"""
      " (?: (?<![\w\\]") | (?<=\b[rbfu]") ) (?: [^"\\\n]++ | \\. )* " (?!\w)
    | ' (?: (?<![\w\\]') | (?<=\b[rbfu]') ) (?: [^'\\\n]++ | \\. )* ' (?!\w)
    | ` (?<!``) [^`\n]++ ` (?![`\w])
    """,
    re.VERBOSE,
)
_NAMED = re.compile(r" (?:tag|marker|token)s?\b")
_GOES_ON = re.compile(r" [a-z]|[.,]")
_BY_CLOSER = {pair[1]: pair for pair in KNOWN if pair not in ORDINARY}
_CLOSER_LINE = re.compile(rf"\n({'|'.join(map(re.escape, _BY_CLOSER))})\n")
# More than a million characters can hold of the known markers.
_MOST_MARKS = 150_000
_LONG_QUOTES = ('"""', "'''")


class Mark(NamedTuple):
    start: int
    end: int
    opens: bool
    pair: Pair


def marks(text: str, start: int = 0, more: tuple[Pair, ...] = ()) -> Iterator[Mark]:
    """The markers from `start` on, but for those in a string or quoted in prose.

    Only their own lines are read closely, since thinking is long and is not code.
    """
    quoted = _Quoted(text, start)
    if bare := _BARE_OPENING.match(text, start):
        yield Mark(*bare.span(1), True, BARE_HARMONY)
    searches = [
        _matches(pattern, roles, text, start)
        for first, pattern, roles in _searches(more)
        if text.find(first, start) >= 0
    ]
    for mark in islice(heapq.merge(*searches), _MOST_MARKS):
        if mark.start >= start and not quoted(mark):
            start = mark.end
            yield mark


def closer_on_its_own_line(text: str, start: int) -> Mark | None:
    """For thinking that is known to be open, where stray quotes have hidden its end."""
    line = _CLOSER_LINE.search(text, start)
    return Mark(*line.span(1), False, _BY_CLOSER[line[1]]) if line else None


_Roles = list[tuple[bool, Pair]]


def _matches(pattern: re.Pattern[str], roles: _Roles, text: str, start: int) -> Iterator[Mark]:
    for match in pattern.finditer(text, start):
        yield Mark(*match.span(), *roles[(match.lastindex or 1) - 1])


@lru_cache(maxsize=64)
def _searches(more: tuple[Pair, ...]) -> list[tuple[str, re.Pattern[str], _Roles]]:
    """A pattern for each first character: `re` skips to a literal ten times as fast as to a set."""
    roles = {marker: (marker == pair[0], pair) for pair in KNOWN + more for marker in pair}
    del roles[BARE_HARMONY[0]]
    searches = []
    for first in sorted({marker[0] for marker in roles}):
        group = sorted((each for each in roles if each[0] == first), key=len, reverse=True)
        rests = "|".join(f"{re.escape(each[1:])}()" for each in group)
        if len(group) > 1:
            seconds = re.escape("".join(each[1] for each in group))
            rests = f"(?=[{seconds}])(?:{rests})"
        # Case tells a marker that is a word, or in brackets, from a name in the code.
        flags = "" if first.isalpha() or first == "[" else "i"
        pattern = re.compile(f"{re.escape(first)}(?{flags}:{rests})")
        searches.append((first, pattern, [roles[each] for each in group]))
    return searches


class _Quoted:
    """Whether each mark, asked about in order, is quoted. All answers take linear time in sum."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._start = text, start
        self._line_end = self._counted = start
        self._strings: list[tuple[int, int]] = []
        self._before = dict.fromkeys(_LONG_QUOTES, 0)
        self._total: dict[str, int] = {}

    def __call__(self, mark: Mark) -> bool:
        before = self._text[max(mark.start - 5, self._start) : mark.start]
        # A server's budget may close the thinking in mid-sentence, so the sentence must go on.
        after = _GOES_ON if before.lower() == " the " else _NAMED
        if after.match(self._text, mark.end):
            return True
        return bool(before) and (self._in_short_string(mark.start) or self._in_long(mark.start))

    def _in_short_string(self, place: int) -> bool:
        if place >= self._line_end:
            begin = max(self._text.rfind("\n", self._line_end, place), self._start)
            end = self._text.find("\n", place)
            self._line_end = len(self._text) if end < 0 else end
            line = self._text[begin : self._line_end]
            may_close = any(line.find(quote, place - begin) >= 0 for quote in "\"'`")
            found = _SHORT_STRING.finditer(line) if may_close else ()
            self._strings = [(begin + each.start(), begin + each.end()) for each in found][::-1]
        while self._strings and self._strings[-1][1] <= place:
            self._strings.pop()
        return bool(self._strings) and self._strings[-1][0] < place

    def _in_long(self, place: int) -> bool:
        """Thinking often leaves a docstring open, so a string counts only if it ends."""
        inside = False
        for quotes in _LONG_QUOTES:
            self._before[quotes] += self._text.count(quotes, self._counted, place)
            if self._before[quotes] % 2:
                if quotes not in self._total:
                    self._total[quotes] = self._text.count(quotes, self._start)
                inside |= self._total[quotes] % 2 == 0
        self._counted = place
        return inside
