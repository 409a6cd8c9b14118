"""Finding the code in a model's reply, in time linear in its length and without running it."""

from evalmill.extraction.finding import find_code

__all__ = ["find_code"]
