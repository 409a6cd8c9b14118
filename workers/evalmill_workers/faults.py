"""Why a worker gives up on a run. None of these is ever a wrong answer."""

from evalmill.errors import ContextOverflow, EvalmillError
from evalmill.model.faults import RequestRefused, TransportFault
from evalmill_sandbox.errors import SandboxError
from evalmill_scheduler.protocol.messages import FailureCause

_LONGEST_DETAIL = 1000


class ServerDown(EvalmillError):
    """An outage of every replica, for longer than the endpoint allows."""


class ModelChanged(EvalmillError):
    """A server that no longer has the weights that the sweep began with."""


class BrokenProblem(EvalmillError):
    """A problem whose reference solution or tests are at fault."""


class LostTests(EvalmillError):
    """Large tests that neither this worker nor the scheduler has."""


class Unstorable(EvalmillError):
    """A plugin's reply or verdict with a value that a sweep file cannot hold."""


_CAUSES: tuple[tuple[type[Exception], FailureCause], ...] = (
    (ServerDown, "server_down"),
    (TransportFault, "retries_exhausted"),
    (RequestRefused, "refused"),
    (ContextOverflow, "context_overflow"),
    (SandboxError, "sandbox"),
    (BrokenProblem, "benchmark"),
    (LostTests, "tests_missing"),
)


def explain(error: Exception) -> tuple[FailureCause, str]:
    cause = next((cause for kind, cause in _CAUSES if isinstance(error, kind)), None)
    ours = cause is not None or isinstance(error, EvalmillError)
    detail = str(error) if ours else f"{type(error).__name__}: {error}"
    return cause or "exception", detail[:_LONGEST_DETAIL]
