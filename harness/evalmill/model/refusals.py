"""What a server's error means: try again, the prompt is too long, or give up."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from evalmill.errors import ContextOverflow, EvalmillError
from evalmill.model.address import Address
from evalmill.model.faults import Cause, RequestRefused, TransportFault
from evalmill.model.wire import MalformedReply, parse_json

_OVERFLOW = re.compile(
    r"maximum context length|max_model_len|maximum model length"  # vLLM
    r"|exceed_context_size|exceeds the available context"  # llama.cpp
    r"|context_length_exceeded|model's context length",  # OpenAI, SGLang
    re.IGNORECASE,
)
# vLLM names max_model_len here too, but no shorter prompt would help.
_REPLY_TOO_LONG = re.compile(r"max_(completion_)?tokens=\d+ cannot be greater than")
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|\bmodel\b.{0,300}(does not exist|not found)", re.IGNORECASE
)
_RETRIED: dict[int, Cause] = {408: "timeout", 429: "rate_limited"}


def fault_for(
    status: int, headers: Mapping[str, str], body: bytes, address: Address
) -> EvalmillError:
    words, codes = _server_words(body)
    message = f"The model server at {address.shown} answered {status}"
    message += f": {quoted}" if (quoted := address.quote(words)) else "."
    evidence = f"{codes} {words[:4000]}"

    if status in _RETRIED or status >= 500 or status < 300:
        cause = _RETRIED.get(status, "server_error")
        return TransportFault(message, cause, _retry_after(headers.get("Retry-After")), status)
    overflows = _OVERFLOW.search(evidence) and not _REPLY_TOO_LONG.search(evidence)
    if status in (400, 413, 422) and overflows:
        return ContextOverflow(message)
    missing = status in (400, 404) and bool(_NO_SUCH_MODEL.search(evidence))
    advice = "Check the model's `name`." if missing else _advice(status, evidence)
    if advice:
        message = f"{message.removesuffix('.')}. {advice}"
    return RequestRefused(message, status, missing)


def _server_words(body: bytes) -> tuple[str, str]:
    """The error's message and its codes, whether they are nested, flat or not JSON at all."""
    try:
        error = parse_json(body)
    except MalformedReply:
        error = {}
    if isinstance(error.get("error"), dict):
        error = error["error"]
    codes = " ".join(code for key in ("type", "code") if isinstance(code := error.get(key), str))
    for key in ("message", "error", "detail"):
        if isinstance(error.get(key), str):
            return error[key], codes[:200]
    return body.decode(errors="replace"), codes[:200]


def _advice(status: int, evidence: str) -> str:
    if status < 400:
        return "Redirects are not followed: give the server's final URL."
    if status in (401, 403):
        return "Check the API key."
    if status in (404, 405):
        return "Check the URL, which usually ends in /v1, and the model's `api`."
    if re.search("system role|roles must alternate", evidence, re.IGNORECASE):
        return 'For a model that takes no system message, set system = "".'
    if _REPLY_TOO_LONG.search(evidence):
        return "Lower `max_tokens`, or serve the model with a longer context."
    if "chat template" in evidence:
        return 'For a base model, set api = "completions".'
    if field := re.search(r"\b(top_k|min_p|repetition_penalty)\b", evidence):
        return f"To leave the field out, set {field[1]} = false in `extra_body`."
    return ""


def _retry_after(header: str | None) -> float | None:
    if header is None:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
