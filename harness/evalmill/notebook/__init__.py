"""Sweeps from Python: running one on this machine, and their results as DataFrames."""

from evalmill.notebook.running import run, run_async
from evalmill.notebook.sweeps import Sweeps, load

__all__ = ["Sweeps", "load", "run", "run_async"]
