"""Finding the block of a reply that answers a prompt, as a whole function or as its body."""

import re
from collections.abc import Iterator
from dataclasses import replace

from evalmill.languages.trees import fences
from evalmill.languages.trees.fences import Block
from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.items import WORD, defines
from evalmill.languages.trees.keeping import is_stub, keep
from evalmill.languages.trees.parsing import LONGEST_BLOCK, Reader
from evalmill.languages.trees.task import Task, read_task
from evalmill.languages.trees.writing import write

_MOST_BLOCKS = 64
_GIVES_A_RESULT = re.compile(r"\breturn\b|\$\{?#?[1-9@*]")


def find_function(
    grammar: Grammar, reply: str, prompt: str, entry_point: str, continues: bool
) -> str:
    """A source file with the entry function and what it needs, but no tests and no `main`."""
    task = read_task(grammar, fences.plain(prompt), entry_point)
    reader = Reader(grammar)
    return fences.first_answer(reply, lambda turn: _find(reader, task, turn, continues))


def _find(reader: Reader, task: Task, turn: str, continues: bool) -> str:
    grammar = reader.grammar
    every = list(fences.blocks(turn))
    if continues and (body := _continuation(reader, task, every[0])):
        code = _program(grammar, task, [body], 0, continues=True)
        return task.prompt + every[0].text if _is_cut_short(task, every[0], body, code) else code
    # A block that a model repeats counts where it stands last.
    blocks = [b for b in dict.fromkeys(reversed(every)) if _may_be_code(grammar, task, b)][::-1]
    read = dict(sorted(_outlines(reader, task, blocks)))
    blocks, outlines = [blocks[place] for place in read], list(read.values())
    if ranks := list(_definitions(grammar, task, blocks, outlines)):
        answer = max(ranks)[-1]
    elif found := _body(reader, task, blocks, outlines):
        answer, outlines[answer] = found
    else:
        return _without_entry(grammar, task, blocks, outlines)
    for place, block in enumerate(blocks):
        if place != answer and block.label not in ("", *grammar.labels):
            outlines[place] = []
    code = _program(grammar, task, outlines, answer, continues=False)
    if _is_cut_short(task, blocks[answer], outlines[answer], code):
        return blocks[answer].text if ranks else task.prompt + blocks[answer].text
    return code


def _program(
    grammar: Grammar, task: Task, outlines: list[list[Item]], answer: int, continues: bool
) -> str:
    kept = keep(grammar, task.items, outlines, answer, task.entry, continues)
    return write(grammar, kept, task.items, task.function)


def _is_cut_short(task: Task, block: Block, items: list[Item], code: str) -> bool:
    """Code that is too long to parse must go to the compiler as it is."""
    last = items[-1]
    return len(block.text) > LONGEST_BLOCK and (defines(last, task.entry) or last.text in code)


def _may_be_code(grammar: Grammar, task: Task, block: Block) -> bool:
    if block.label not in ("", *grammar.labels):
        return task.entry in block.text
    text = fences.without_prose(block.text[:LONGEST_BLOCK], grammar.labels)
    if block.label or not text.strip():
        return bool(block.text.strip() and block.label)
    return fences.looks_like_code(text) or _is_like_a_body(task, text) or "import" in text


def _is_like_a_body(task: Task, text: str) -> bool:
    parameters = set(WORD.findall(task.function.head.partition("(")[2]))
    return bool(_GIVES_A_RESULT.search(text) or parameters.intersection(WORD.findall(text)))


def _outlines(reader: Reader, task: Task, blocks: list[Block]) -> Iterator[tuple[int, list[Item]]]:
    """The likeliest blocks first, in case the budget does not reach the others."""
    order = sorted(range(len(blocks)), key=lambda at: (task.entry not in blocks[at].text, -at))
    for place in order[:_MOST_BLOCKS]:
        if not reader.spent:
            yield place, task.outline(reader, blocks[place])


def _definitions(
    grammar: Grammar, task: Task, blocks: list[Block], outlines: list[list[Item]]
) -> Iterator[tuple[bool, bool, bool, int]]:
    """A rank for each definition of the entry function, which ends in its block's place."""
    for place, (block, items) in enumerate(zip(blocks, outlines, strict=True)):
        ours = block.label in ("", *grammar.labels)
        for item in items:
            if defines(item, task.entry) and (ours or not item.broken):
                yield not is_stub(item), ours, block.fenced or not item.broken, place


def _as_body(reader: Reader, task: Task, block: Block) -> list[Item]:
    """Imports cannot stand in a function, so those that lead the block go before it."""
    text, imports = block.text, []
    if re.match(r"\s*+(?:#include|import\b)", text):
        for item in task.outline(reader, block):
            if item.kind is not Kind.IMPORT:
                text = text[max(text.find(item.text), 0) :]
                break
            imports.append(item)
    items = task.outline(reader, replace(block, text=text), task.opening)
    if not any(defines(item, task.entry) for item in items):
        items = [Item(Kind.FUNCTION, task.opening + text, (task.entry,), broken=True)]
    return imports + items


def _continuation(reader: Reader, task: Task, block: Block) -> list[Item]:
    """The prompt's function with this body, unless the reply starts over as a chat model does."""
    text = fences.without_prose(block.text[:LONGEST_BLOCK], reader.grammar.labels)
    if not task.opening or not text.strip() or reader.spent:
        return []
    if task.entry in text:
        for item in task.outline(reader, block):
            if defines(item, task.entry):
                return []
            if item.kind is Kind.STATEMENT or item.broken:
                break
    items = _as_body(reader, task, replace(block, fenced=True))
    is_prose = _is_broken(items) and not fences.looks_like_code(text)
    return [] if is_prose else items


def _body(
    reader: Reader, task: Task, blocks: list[Block], outlines: list[list[Item]]
) -> tuple[int, list[Item]] | None:
    ranked = []
    for place, (block, items) in enumerate(zip(blocks, outlines, strict=True)):
        loose = [i for i in items if i.kind in (Kind.STATEMENT, Kind.VARIABLE) or i.broken]
        acts = any(i.kind is Kind.STATEMENT or i.broken for i in loose)
        if not task.opening or block.label not in ("", *reader.grammar.labels) or not acts:
            continue
        text = fences.without_prose("\n".join(i.text for i in loose), reader.grammar.labels)
        calls = task.entry in WORD.findall(text)
        likely = _is_like_a_body(task, text)
        if likely or (not calls and (block.label or fences.looks_like_code(text))):
            returns = bool(_GIVES_A_RESULT.search(text))
            ranked.append((likely, returns or not calls, bool(block.label), block.fenced, place))
    if not ranked:
        return None
    place = max(ranked)[-1]
    return place, _as_body(reader, task, blocks[place])


def _is_broken(items: list[Item]) -> bool:
    return any(item.broken for item in items)


def _without_entry(
    grammar: Grammar, task: Task, blocks: list[Block], outlines: list[list[Item]]
) -> str:
    """Code that lacks the entry function is still code, and the tests will say what is missing."""
    for place in reversed(range(len(blocks))):
        if blocks[place].label in ("", *grammar.labels):
            if any(i.kind in (Kind.FUNCTION, Kind.TYPE) for i in outlines[place]):
                code = _program(grammar, task, [outlines[place]], 0, continues=False)
                return code if code.strip() else blocks[place].text
            text = blocks[place].text
            is_like_a_try = blocks[place].label or (task.entry in text and "{" in text)
            if is_like_a_try and (len(text) > LONGEST_BLOCK or _is_broken(outlines[place])):
                return text
    return ""
