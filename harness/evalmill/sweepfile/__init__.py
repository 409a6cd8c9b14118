"""Sweep files: one SQLite file that holds a sweep's spec, versions, state and every attempt."""

from evalmill.sweepfile.create import write_sweep
from evalmill.sweepfile.reader import SweepReader

__all__ = ["SweepReader", "write_sweep"]
