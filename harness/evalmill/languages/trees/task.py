"""Reading a prompt: the start of a program, which ends in an open function."""

from dataclasses import dataclass

from evalmill.languages.trees.fences import Block
from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.items import outline
from evalmill.languages.trees.parsing import Reader

_END = "evalmill_end_of_prompt"


@dataclass(frozen=True)
class Task:
    """A prompt: its finished items, its open function, and the text that a body continues."""

    prompt: str
    items: list[Item]
    function: Item
    opening: str

    @property
    def entry(self) -> str:
        return self.function.names[0]

    def outline(self, reader: Reader, block: Block, opening: str = "") -> list[Item]:
        holders = [name for i in self.items if i.kind is Kind.HOLDER for name in i.names]
        return outline(reader.grammar, reader.read(block, opening), self.entry, *holders[-1:])


def read_task(grammar: Grammar, prompt: str, entry_point: str) -> Task:
    # A statement in the open function marks it, and some languages allow no empty body.
    parsed = Reader(grammar).read(Block("", "", True), f"{prompt}\n{_END}=0;")
    items = outline(grammar, parsed, None)
    closed = [item for item in items if _END not in item.text]
    function = next((i for i in items if _END in i.text and i.kind is Kind.FUNCTION), None)
    if function is None or not function.names:
        return Task(prompt, closed, Item(Kind.FUNCTION, "", (entry_point,)), "")
    holder = "".join([f"{i.text}\n" for i in closed if i.kind is Kind.HOLDER][-1:])
    return Task(prompt, closed, function, holder + function.text.partition(f"\n{_END}")[0])
