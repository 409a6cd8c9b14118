"""How a request to a model server can go wrong. None of these is ever a wrong answer."""

from typing import Literal

from evalmill.errors import EvalmillError

Cause = Literal["rate_limited", "server_error", "connection", "timeout", "bad_reply", "aborted"]


class TransportFault(EvalmillError):
    """The same request may well succeed later. `retry_after` is the server's wish, in seconds."""

    def __init__(
        self,
        message: str,
        cause: Cause,
        retry_after: float | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after
        self.status = status

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.cause, self.retry_after, self.status)


class RequestRefused(EvalmillError):
    """The server will not take this request, however often it is asked."""

    def __init__(self, message: str, status: int, model_missing: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.model_missing = model_missing

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.status, self.model_missing)
