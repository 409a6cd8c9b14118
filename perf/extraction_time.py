"""Checks that finding the code takes time linear in a reply's length, on replies built to break it.

    python perf/extraction_time.py [CHARACTERS]

With 15000000 it shows the longest replies that are accepted.
Exits with 1 if four times the text ever takes more than eight times as long.
"""

import sys
import time

from evalmill.languages.python import find_function, find_script
from evalmill.settings import GradingSettings

PROMPT = 'def add(x, y):\n    """Add."""\n'
ANSWER = "def add(x, y):\n    return x + y + T\n"

# A start, a unit to repeat and an end. `{n}` counts the units and `{m}` is one less.
SHAPES = {
    "backticks": ("", "`", ""),
    "fences": ("", "```python\n", ""),
    "fences on one line": ("", "```python ", ""),
    "inline code": ("", "`a` ", ""),
    "tags": ("", "<code>", ""),
    "open tags": ("", "<code ", ""),
    "thoughts": ("", "<think>a</think>", ""),
    "opening markers": ("", "<think>", ""),
    "quoted markers": ("", '"</think>" ', ""),
    "tokens": ("", "a<|im_end|>", ""),
    "half tokens": ("", "<|", ""),
    "quotes": ("", "' \" ", ""),
    "open docstring": ('"""', '\\""', ""),
    "backslashes": ("x = ", "\\\n", ""),
    "comment": ("#", " <`", ""),
    "spaces": ("a b", " ", "!"),
    "blank lines": ("def f(:", "\n ", "!"),
    "one word": ("(", "a", ""),
    "brackets": ("x = ", "([{", ""),
    "bracket lines": ("", "(\n", ""),
    "signs": ("x = ", "-", "1"),
    "attributes": ("a", ".b", " = 1"),
    "long sum": ("x = 1", "+1", ""),
    "decorators": ("", "@a\n", "?"),
    "decorators and gaps": ("@a", "\n ", "?"),
    "transcript": ("", ">>> ", ""),
    "prose": ("", "This is prose.\n", ANSWER),
    "one line of prose": ("", "It isn't code. ", "\n" + ANSWER),
    "one word a line": ("", "a{n}\n", "?"),
    "broken lines": ("", "x = = 1\n", ANSWER),
    "semicolons": ("", "T = 1; ", "\n" + ANSWER),
    "definitions": ("", ANSWER, "print(1)"),
    "definitions in a sentence": ("", "so def add(", ""),
    "drafts": ("", "```python\n" + ANSWER + "```\n", ""),
    "demos": (ANSWER, "v{n} = add(v{m}, 1)\n", ""),
    "chain of variables": ("T = v0 = []\n", "v{n} = v{m}\n", ANSWER),
    "chain of helpers": ("def f0():\n T[0] = 1\n", "def f{n}():\n f{m}()\n", ANSWER),
    "a helper in every block": (
        "",
        "```\ndef f{n}(): f{m}()\n```\n",
        "```\nprint(f{n}(input()))\n```",
    ),
    "one table": ("T = []\n", "T.append({n})\n", ANSWER),
    "one name in every block": (ANSWER, "```\nT = {n}\n", ""),
    "many names at once": (ANSWER + "T", ", v{n}", " = add(1, 2)"),
    "imports": ("", "from m{n} import *\n", ANSWER + "print(1)"),
    "lambdas": (ANSWER + "T = [", "lambda: v{n}, ", "]"),
}


def reply_of(shape: str, characters: int) -> str:
    start, unit, end = SHAPES[shape]
    units = range(1, characters // len(unit) + 1)
    body = (unit.replace("{n}", str(n)).replace("{m}", str(n - 1)) for n in units)
    return start + "".join(body) + end.replace("{n}", str(len(units)))


def seconds_for(reply: str) -> float:
    started = time.process_time()
    for continues in (False, True):
        find_function(
            reply, prompt=PROMPT, entry_point="add", continues=continues, settings=GradingSettings()
        )
    find_script(reply, "")
    return (time.process_time() - started) / 3


def main(characters: int = 200_000) -> int:
    print(f"| Reply | {characters // 4:,} characters | {characters:,} | Ratio |\n|---|--:|--:|--:|")
    linear = True
    for shape in SHAPES:
        short, long = (seconds_for(reply_of(shape, n)) for n in (characters // 4, characters))
        print(f"| {shape} | {short:.3f} s | {long:.3f} s | {long / short:.1f} |", flush=True)
        linear &= long < 8 * short + 0.02
    return 0 if linear else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
