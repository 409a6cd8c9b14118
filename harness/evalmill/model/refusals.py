"""What a server's error means: try again, the prompt is too long, pause, or give up."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from evalmill.errors import EvalmillError
from evalmill.model.address import Address
from evalmill.model.bodies import MalformedReply, parse_json, table
from evalmill.model.faults import (
    Cause,
    FieldsRefused,
    LimitReached,
    QuotaSpent,
    RequestRefused,
    TransportFault,
)
from evalmill.model.prompts import OWN_FIELDS
from evalmill.model.room import NoRoom, room_in

_OVERFLOW = re.compile(
    r"maximum context length|max_model_len|maximum model length"  # vLLM, OpenRouter
    r"|exceed_context_size|exceeds the available context"  # llama.cpp
    r"|context_length_exceeded|model's context length|exceeds the context (window|length)"  # OpenAI
    r"|exceeds the maximum allowed length"  # SGLang
    r"|`inputs` (tokens \+|must have less)|tokens? count .{0,60}max_tokens"  # TGI, Together
    r"|prompt is too long|exceed context limit"  # Anthropic
    r"|input token count.{0,30} exceeds",  # Gemini
    re.IGNORECASE,
)
# No shorter prompt would help, though vLLM names max_model_len here too.
_REPLY_TOO_LONG = re.compile(
    r"max_(completion_)?tokens=\d+ cannot be greater than|supports at most \d+ completion tokens"
    r"|maximum allowed number of output tokens|(?<!\+ )`max_new_tokens` must be <="
)
# Gemini speaks of a quota and of billing also when it means this minute.
_QUOTA = re.compile(
    r"insufficient_quota|billing_(hard_limit|not_active)|credit_balance|credit balance is too low"
    r"|insufficient (credits|balance)|API usage limits|key limit exceeded|PerDay|per-day"
    r"|limit: 0\b|spend_limit_reached",
    re.IGNORECASE,
)
_NO_SUCH_MODEL = re.compile(
    r"model_not_(found|available)|DeploymentNotFound|not a valid model|not_found_error model"
    r"|\bmodels?\b.{0,300}(does not exist|not found)",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API key not valid|valid API key|API_KEY_INVALID")
_NO_SYSTEM = re.compile(
    r"system role|roles must alternate|does not support 'system'|developer instruction", re.I
)
_FIELD = re.compile(rf"(?<![\w-])({'|'.join(OWN_FIELDS)})(?![\w-])")
# TGI's 424 is a failed generation. 409 and 425 are passing by definition.
_RETRIED: dict[int, Cause] = {408: "timeout", 429: "rate_limited"}
_RETRIED |= dict.fromkeys((409, 424, 425), "server_error")
_WHAT_IT_TAKES = re.compile(r"expected one of|\b(supported|allowed|valid) \w+( are|:)", re.I)


def fault_for(
    status: int, headers: Mapping[str, str], body: bytes, address: Address
) -> EvalmillError:
    error = _error_in(body)
    words = _words(error, body)
    codes = [error.get(key) for key in ("type", "error_type", "code", "param")]
    evidence = " ".join([*(code[:100] for code in codes if isinstance(code, str)), words[:4000]])
    if status == 200:
        status = _status_inside(error, evidence)
    message = f"The model server at {address.shown} answered {status}"
    message += f": {quoted}" if (quoted := address.quote(words)) else "."

    wait = _retry_after(headers.get("Retry-After"))
    if status == 402 and wait is not None:
        # OpenRouter's limit on the worth of the requests in flight.
        return TransportFault(message, "rate_limited", wait, status)
    if status == 400 and "model output limit was reached" in evidence:
        return LimitReached(message, status)
    if status == 402 or (400 <= status < 500 and _QUOTA.search(f"{evidence} {error}")):
        return QuotaSpent(f"{message.removesuffix('.')}. Its quota or credit is spent.", status)
    if status in _RETRIED or status >= 500 or status < 300:
        cause = _RETRIED.get(status, "server_error")
        return TransportFault(message, cause, wait, status)
    overflows = _OVERFLOW.search(evidence) and not _REPLY_TOO_LONG.search(evidence)
    if status in (400, 403, 413, 422) and overflows:
        return NoRoom(message, room_in(evidence))
    missing = status in (400, 404) and bool(_NO_SUCH_MODEL.search(evidence))
    advice = "Check the model's `name`." if missing else _advice(status, evidence)
    if advice:
        return RequestRefused(f"{message.removesuffix('.')}. {advice}", status, missing)
    if status not in (400, 422):
        return RequestRefused(message, status)
    complaint = (
        _WHAT_IT_TAKES.split(evidence, 1)[0]
        .replace("Streaming", "stream")
        .replace("streaming", "stream")
    )
    named = ["system"] if _NO_SYSTEM.search(evidence) else _FIELD.findall(complaint)
    if named:
        leave = f'To leave a field out, set omit = ["{named[0]}"].'
        advice = 'For a model that takes no system message, set system = "".'
        message = f"{message.removesuffix('.')}. {advice if named == ['system'] else leave}"
    return FieldsRefused(message, status, tuple(named))


def _error_in(body: bytes) -> dict[str, Any]:
    """Whether it is nested, flat, or in a list as Gemini's is."""
    try:
        value = parse_json(body)
    except MalformedReply:
        return {}
    error = table(value[0] if isinstance(value, list) and value else value)
    return table(error.get("error")) or error


def _words(error: dict[str, Any], body: bytes) -> str:
    # OpenRouter passes on its provider's own.
    raw = table(error.get("metadata")).get("raw")
    for key in ("message", "error", "detail"):
        if isinstance(words := error.get(key), str):
            return f"{words} {raw}" if isinstance(raw, str) else words
    details = table(error.get("message")).get("detail") or error.get("detail")
    if isinstance(details, list):
        # Without each one's `input`, which can be the whole request.
        return json.dumps([[table(each).get(key) for key in ("loc", "msg")] for each in details])
    return body.decode(errors="replace")


def _status_inside(error: dict[str, Any], evidence: str) -> int:
    """An error that comes once a stream has begun has its status in the body, if anywhere."""
    if type(status := error.get("code")) is int and 400 <= status < 600:
        return status
    lasting = _OVERFLOW.search(evidence) or _QUOTA.search(evidence)
    return 400 if lasting or "Input validation error" in evidence else 200


def _advice(status: int, evidence: str) -> str:
    if status < 400:
        return "Redirects are not followed: give the server's final URL."
    if status in (401, 403) or _BAD_KEY.search(evidence):
        return "Check the API key."
    if status in (404, 405):
        return "Check the URL, which usually ends in /v1, and the model's `api`."
    if _REPLY_TOO_LONG.search(evidence):
        return "Lower `max_tokens`, or serve the model with a longer context."
    if "chat template" in evidence:
        return 'For a base model, set api = "completions".'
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
