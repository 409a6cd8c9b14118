"""Real thinking, cut to any length."""

import gzip
import json
import random
from pathlib import Path

THINKING = "livecodebench/mirothinker-1.7-mini.eval_all.json.gz"
# The shorter replies in that file are answers, with the thinking taken off.
_LEAST_CHARACTERS = 20_000


class Thinking:
    """About 380 kB of it, in a ring. A stretch begins at a place that the seed picks."""

    def __init__(self, data: Path) -> None:
        rows = json.loads(gzip.decompress((data / THINKING).read_bytes()))
        replies = (reply for row in rows for reply in row["output_list"])
        self._text = "\n\n".join(each for each in replies if len(each) >= _LEAST_CHARACTERS)

    def stretch(self, seed: int, characters: int) -> str:
        start = random.Random(seed).randrange(len(self._text))
        text = self._text[start : start + characters]
        while len(text) < characters:
            text += self._text[: characters - len(text)]
        return text

    def before(self, answer: str, seed: int, characters: int) -> str:
        """As a server with no reasoning parser sends it, which leaves the most work to us.

        Half have no opening tag, as when the chat template puts it in the prompt.
        """
        opening = "<think>\n" if seed % 2 else ""
        return f"{opening}{self.stretch(seed, characters)}\n</think>\n\n{answer}"
