"""What a language tells the finder, and the items into which the finder cuts its code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from tree_sitter import Node


class Kind(Enum):
    """What a top-level item is, which decides when it is kept."""

    IMPORT = auto()
    """Goes first, once for each name."""
    FUNCTION = auto()
    TYPE = auto()
    VARIABLE = auto()
    SUPPORT = auto()
    """Works without being named, as an operator does. With names, it goes where they go."""
    STATEMENT = auto()
    """Kept only if it sets up a variable that is kept."""
    HOLDER = auto()
    """A class that holds functions. The entry function's is opened, and any other is a type."""
    IGNORED = auto()


@dataclass(frozen=True)
class Item:
    """One top-level thing, or one member of the class that holds the entry function."""

    kind: Kind
    text: str
    names: tuple[str, ...] = ()
    uses: frozenset[str] = frozenset()
    locals: frozenset[str] = frozenset()
    head: str = ""
    """Its text before its body."""
    broken: bool = False
    member: bool = False


@dataclass(frozen=True)
class Grammar:
    """How to read one language. Node types are those of its tree-sitter grammar."""

    package: str
    """The grammar's module, then `:function` if that is not `language`. Imported on first use."""
    labels: tuple[str, ...]
    """What may follow a fence, in lower case."""
    kinds: Mapping[str, Kind]
    """By node type. Any other node is a statement."""
    main: str = "main"
    """The function at which a program starts, or "" if it runs its top level."""
    script_signs: tuple[str, ...] = (r"\bmain\s*\(",)
    """Patterns that a whole program matches, the surest first."""
    reserved: tuple[str, ...] = ()
    """Names that tests define. The reply's own are dropped, or renamed if they are needed."""
    references: tuple[str, ...] = ("identifier", "type_identifier")
    """The leaves whose words may name a top-level item."""
    overloads: bool = False
    """Whether functions may share a name."""
    simplify: Callable[[bytes], bytes] | None = None
    """Hides from the parser what it would misread. The length must stay the same."""
    refine: Callable[[Node, Item], list[Item]] | None = None
    """Corrects, splits or drops an item as it is read."""
    finish: Callable[[list[Item], Item], list[Item]] | None = None
    """Changes the items that were kept. It also gets the prompt's open function."""
