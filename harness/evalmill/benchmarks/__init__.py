"""Benchmarks: a published one, `starter`, a user's file, or one that another package adds."""

from evalmill.benchmarks.loading import NAMED, load_benchmark, parse_benchmark
from evalmill.benchmarks.problem import Benchmark, Problem

__all__ = ["NAMED", "Benchmark", "Problem", "load_benchmark", "parse_benchmark"]
