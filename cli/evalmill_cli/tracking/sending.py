"""Each tracker gets a process of its own, so that it cannot print, prompt, hang or fail in ours."""

import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalmill.child_process import child_process
from evalmill.errors import EvalmillError, InputError
from evalmill.wording import clip, counted, did_you_mean, quote
from evalmill_cli.terminal import say, warn
from evalmill_cli.tracking.secrets import without_secrets

if TYPE_CHECKING:
    from evalmill.analysis.leaderboard import CellScores

TITLES = {"mlflow": "MLflow", "wandb": "W&B"}
SECONDS = 60.0
# More for each curve after the first: a report of many models makes a run for each.
_SECONDS_A_CURVE = 5.0
_DEFAULTS = {
    # By itself, MLflow would retry for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Its later releases refuse a folder as the store, which many users still have.
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "WANDB_INIT_TIMEOUT": "20",
    "WANDB_HTTP_TIMEOUT": "10",
    "WANDB_ERROR_REPORTING": "false",
}
# A training that starts us hands these down. They would tie us to its process and its sweep.
_OF_THE_TRAINING = ("WANDB_SERVICE", "WANDB_SWEEP_ID", "WANDB_RESUME", "WANDB_LAUNCH")


def checked(trackers: Iterable[str] | None) -> tuple[str, ...]:
    """For before any work, so that no sweep ends with nowhere to log."""
    names = tuple(dict.fromkeys(each.lower() for each in trackers or ()))
    for name in names:
        if name not in TITLES:
            hint = did_you_mean(name, TITLES)
            raise InputError(f"--track takes mlflow or wandb, not {quote(name)}.{hint}")
        # A folder of that name, such as W&B's own, would pass for a package.
        if (spec := find_spec(name)) is None or spec.origin is None:
            raise InputError(f"--track {name} needs an extra: pip install 'evalmill[{name}]'")
    return names


def track(
    trackers: Sequence[str], read: Callable[[], Iterable["CellScores"]], sweeps: Sequence[str]
) -> None:
    """Whatever goes wrong is a warning. `sweeps` are the arguments with which `report` reads."""
    if not trackers:
        return
    try:
        outcomes = _send(trackers, list(read()))
    except (EvalmillError, OSError) as error:
        outcomes = {name: {"error": str(error)} for name in trackers}
    for name, outcome in outcomes.items():
        for where, added in outcome.get("runs", ()):
            what = f"Logged {counted(added, 'point')} to" if added else "Nothing was new for"
            say(f"{what} {TITLES[name]}, {where}.")
        if "error" in outcome:
            cause = clip(" ".join(without_secrets(outcome["error"], os.environ).split()), 400)
            later = shlex.join(["evalmill", "report", *sweeps, "--track", name])
            warn(f"could not log to {TITLES[name]}: {cause}\nTo log later: {later}")


def _send(trackers: Sequence[str], cells: Sequence["CellScores"]) -> dict[str, dict[str, Any]]:
    from evalmill_cli.tracking.curves import CURVES
    from evalmill_cli.tracking.points import curves_of

    _tell_what_is_left_out(cells)
    curves = curves_of(cells, warn)
    seconds = SECONDS + _SECONDS_A_CURVE * min(max(len(curves) - 1, 0), 24)
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory(prefix="evalmill-") as name, ExitStack() as stack:
        folder = Path(name)
        (folder / "curves").write_bytes(CURVES.dump_json(curves))
        children = [stack.enter_context(_started(each, folder)) for each in trackers]
        while any(alive() for alive in children) and time.monotonic() < deadline:
            time.sleep(0.05)
        late = [alive() for alive in children]
        stack.close()
        return {
            tracker: _outcome(folder / tracker, f"No answer in {seconds:g} s." if is_late else "")
            for tracker, is_late in zip(trackers, late, strict=True)
        }


@contextmanager
def _started(tracker: str, folder: Path) -> Iterator[Callable[[], bool]]:
    env = {k: v for k, v in (_DEFAULTS | dict(os.environ)).items() if k not in _OF_THE_TRAINING}
    argv = [sys.executable, "-P", "-m", "evalmill_cli.tracking", tracker]
    argv += [str(folder / "curves"), str(folder / tracker)]
    # What a tracker prints may hold a secret, and its error comes in the outcome.
    with child_process(argv, env=env, log=Path(os.devnull), grace=1, scratch=folder) as child:
        yield lambda: child.poll() is None


def _outcome(file: Path, late: str) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_text()))
    except (OSError, ValueError):
        return {"error": late or "Its process died."}


def _tell_what_is_left_out(cells: Sequence["CellScores"]) -> None:
    from evalmill.wording import some_of
    from evalmill_cli.tracking.points import is_whole

    if partial := [each.cell.label for each in cells if not is_whole(each)]:
        say(f"Stopped or incomplete, and so logged without a score: {some_of(partial)}.")
    if stepless := [each.cell.label for each in cells if each.cell.step is None]:
        say(f"Logged at step 0, for lack of a --step: {some_of(stepless)}.")
