"""The benchmarks that come with evalmill, registered like any other package's."""

import tomllib
from pathlib import Path

from evalmill.benchmarks.evalplus_data import HUMANEVAL, MBPP
from evalmill.benchmarks.jsonl import problem_of
from evalmill.benchmarks.problem import Benchmark
from evalmill.files.json_records import Record


def humaneval_plus() -> Path:
    return HUMANEVAL.path()


def mbpp_plus() -> Path:
    return MBPP.path()


def starter() -> Benchmark:
    text = Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
    records = (Record("starter benchmark", 0, table) for table in tomllib.loads(text)["problem"])
    return Benchmark("starter", tuple(map(problem_of, records)))
