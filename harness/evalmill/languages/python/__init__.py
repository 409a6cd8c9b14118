"""Python. Finding the code takes time linear in the reply's length."""

from evalmill.languages.python.finder import find_function, find_program
from evalmill.languages.python.needs import add_names
from evalmill.languages.python.scripts import find_script
from evalmill.languages.python.syntax import normal_form

__all__ = [
    "add_names",
    "comment",
    "find_function",
    "find_program",
    "find_script",
    "normal_form",
    "title",
]

title = "Python"
comment = "#"
