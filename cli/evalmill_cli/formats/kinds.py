"""What a file is, told from its start alone."""

import json
import re
from collections.abc import Set
from contextlib import suppress
from enum import Enum

from evalmill.benchmarks.samples import SAMPLE_FIELDS
from evalmill.benchmarks.shapes import SHAPES


class Kind(Enum):
    """Each value completes "The file is ..."."""

    sweep = "a sweep file"
    toml = "a sweep's TOML file"
    benchmark = "a benchmark"
    solved = "a benchmark with its solutions, or samples with their tests"
    samples = "a file of samples, with no verdicts"
    results = "a results file of EvalPlus or BigCodeBench"
    livecodebench = "a results file of LiveCodeBench"
    lm_eval = "a samples file of lm-evaluation-harness"
    lm_eval_scores = "a results file of lm-evaluation-harness, which has only totals"
    bigcode = "a generations file of bigcode-evaluation-harness, with no verdicts"
    bigcode_scores = "a results file of bigcode-evaluation-harness, which has only totals"
    bigcode_references = "a references file of bigcode-evaluation-harness, which has only tests"
    inspect = "a log of Inspect"
    batch = "the output of a batch of requests, with no verdicts"
    batch_input = "the input of a batch of requests, with no replies"
    unknown = "of no known kind"


_PADDING = r"[\s\ufeff]*"
_OBJECTS = re.compile(rf"{_PADDING}(?:\[\s*)?\{{")
_LISTS = re.compile(rf'{_PADDING}\[(?:[\s,]|\[\]|null){{0,99999}}\[\s*"')
_REFERENCES = re.compile(rf'{_PADDING}\[\s*"(?:[^"\\]|\\.){{0,5000}}?assert')
_TOML = re.compile(r"^[ \t\ufeff]*(?:benchmark[ \t]*=|\[\[?[ \t]*(?:model|benchmark)\b)", re.M)
_TOKEN = re.compile(r'["\[\]{}]')
_COLON = re.compile(r"\s*:")
_DECODER = json.JSONDecoder(strict=False)
_MOST_TOKENS = 200_000

# The first whose keys the file's first object all has.
_MARKS = (
    (Kind.lm_eval, {"doc", "resps"}),
    (Kind.lm_eval, {"doc", "filtered_resps"}),
    (Kind.lm_eval, {"doc_id", "resps"}),
    (Kind.lm_eval_scores, {"results", "configs"}),
    (Kind.lm_eval_scores, {"results", "versions"}),
    (Kind.inspect, {"eval", "plan"}),
    (Kind.inspect, {"eval", "samples"}),
    (Kind.inspect, {"eval", "status", "version"}),
    (Kind.batch, {"custom_id", "response"}),
    (Kind.batch, {"custom_id", "error"}),
    (Kind.batch_input, {"custom_id", "body"}),
    (Kind.results, {"eval"}),
)


def kind_of_text(head: str) -> Kind:
    if _LISTS.match(head):
        return Kind.bigcode
    if _REFERENCES.match(head):
        return Kind.bigcode_references
    if not (start := _OBJECTS.match(head)):
        return Kind.toml if _TOML.search(head) else Kind.unknown
    keys, inner = _first_keys(head, start.end())
    kind = kind_of_keys(keys)
    if kind is Kind.unknown and "config" in keys and inner & {"save_generations_path", "pass@1"}:
        return Kind.bigcode_scores
    return kind


def kind_of_keys(keys: Set[str]) -> Kind:
    if {"question_id", "graded_list"} <= keys:
        return Kind.livecodebench
    has_tests = any(set(shape.marks) <= keys for shape in SHAPES)
    if not keys.isdisjoint(SAMPLE_FIELDS) or (keys and all(map(str.isdecimal, keys))):
        return Kind.solved if has_tests else Kind.samples
    if has_tests:
        return Kind.benchmark
    return next((kind for kind, marks in _MARKS if marks <= keys), Kind.unknown)


def _first_keys(head: str, position: int) -> tuple[Set[str], Set[str]]:
    """Those of the first object, and of the objects right inside it. It may be cut short."""
    keys: dict[int, set[str]] = {1: set(), 2: set()}
    depth = 1
    with suppress(ValueError):
        for _ in range(_MOST_TOKENS):
            if not (depth and (token := _TOKEN.search(head, position))):
                break
            if token[0] != '"':
                depth, position = depth + (1 if token[0] in "[{" else -1), token.end()
                continue
            text, position = _DECODER.raw_decode(head, token.start())
            if depth in keys and _COLON.match(head, position):
                keys[depth].add(text)
    return keys[1], keys[2]
