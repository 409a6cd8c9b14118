"""Working out a page's figures in a process of its own.

In a thread, they would keep the interpreter from the scheduler's loop for seconds on end.
"""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import anyio

from evalmill.errors import EvalmillError
from evalmill.report.page.contents import read_contents

_MOST_SECONDS = 900


async def build(path: Path) -> bytes:
    """The figures as gzipped JSON. They are read in place, and without the replies' text."""
    argv = [sys.executable, "-P", "-m", __name__, str(path)]
    one_core = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    with anyio.move_on_after(_MOST_SECONDS):
        done = await anyio.run_process(argv, stdin=subprocess.DEVNULL, env=one_core, check=False)
        if done.returncode == 0:
            return done.stdout
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise EvalmillError(said or f"Their process ended with status {done.returncode}.")
    raise EvalmillError(f"They took over {_MOST_SECONDS} s. Use `evalmill report --html`.")


def figures_of(path: Path) -> bytes:
    data = read_contents({path: path.name}).data
    # Without the time in them, the same figures are the same bytes.
    return gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(figures_of(Path(sys.argv[1])))
    except EvalmillError as error:
        sys.exit(str(error))
