"""How large a sweep may be. docs/sweeps.md states the same figures."""

MAX_SWEEP_BYTES = 256 * 2**10
MAX_UPLOAD_BYTES = 64 * 2**20
MAX_NESTING = 32
MAX_BENCHMARKS = 100
MAX_CELLS = 1_000
MAX_RUNS = 10_000_000
MAX_NAME_LENGTH = 200
