"""Cutting a reply at a model's special tokens."""

import re
from collections.abc import Iterator

from evalmill.languages.python.literals import mask

_TOKEN = re.compile(
    r"""
      <[|｜][^\s<>|｜]{1,40}[|｜]> | </s> | ^[ ]?<s> | \[/?INST\] | \[EOS\]
    | <(?: eos | bos | pad | EOT | (?:start|end)_of_turn | file_sep | fim_[a-z]{3,6}
         | endoftext | end_of_text | seed:eos | extra_id_[0-9] )>
    """,
    re.VERBOSE | re.MULTILINE,
)


def ends_in_a_comment(text: str) -> bool:
    """Whether a special token is stuck to a comment, where Python's parser cannot object to it."""
    if not _TOKEN.search(text):
        return False
    masked = mask(text)
    return any(masked.endswith("#", 0, token.start()) for token in _TOKEN.finditer(masked))


def turns(text: str, masked: str) -> Iterator[str]:
    """The stretches between special tokens. After the one that answers, a model only rambles."""
    start = 0
    for token in _TOKEN.finditer(masked):
        yield text[start : token.start()]
        start = token.end()
    yield text[start:]
