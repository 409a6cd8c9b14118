"""Adding to a program the other names of its reply that are needed, wherever they stand."""

from collections.abc import Iterable

from evalmill.languages.python.excerpts import excerpts
from evalmill.languages.python.finder import find_function
from evalmill.languages.python.statements import is_future_import, is_import, statements
from evalmill.languages.python.syntax import parse
from evalmill.settings import GradingSettings

# Each costs a search of the whole reply.
_MOST_NAMES = 20


def add_names(code: str, reply: str, names: Iterable[str]) -> str:
    if not (code and parse(code)):
        return code
    own = kept = statements(code)
    for name in [name for name in names if name in reply][:_MOST_NAMES]:
        bound = {name for each in kept for name in each.names.binds}
        if name in bound:
            continue
        found = statements(find_function(reply, "", name, False, GradingSettings()))
        if all(each.node for each in found) and any(name in each.names.binds for each in found):
            texts = {each.text.strip() for each in kept}
            new = (each for each in found if each.text.strip() not in texts)
            kept = kept + [each for each in new if is_import(each) or not each.names.binds & bound]
    if kept is own:
        return code
    read, _ = excerpts(reply)
    places = {each: read.rfind(each.text.strip()) for each in kept}
    kept.sort(key=lambda each: (not is_future_import(each), not is_import(each), places[each]))
    return "".join(each.text for each in kept)
