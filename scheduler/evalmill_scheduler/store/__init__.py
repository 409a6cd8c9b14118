"""Sweep files: one SQLite file that holds a sweep's spec, versions, state and every attempt."""

from evalmill_scheduler.store.reader import SweepReader
from evalmill_scheduler.store.writer import write_sweep

__all__ = ["SweepReader", "write_sweep"]
