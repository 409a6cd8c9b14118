"""Finding the code in a model's reply, in time linear in its length and without running it."""

from evalmill.languages.python.finder import find_code

__all__ = ["find_code"]
