from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import DONE, counts

_FIELDS = frozenset(
    [
        "model",
        "messages",
        "temperature",
        "top_p",
        "max_tokens",
        "max_completion_tokens",
        "stop",
        "n",
        "stream",
        "stream_options",
        "presence_penalty",
        "reasoning_effort",
        "response_format",
        "tools",
        "tool_choice",
        "extra_body",
    ]
)
_STATUSES = {
    400: "INVALID_ARGUMENT",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_RPC = "type.googleapis.com/google.rpc"


class Gemini(Server):
    """From users' reports of its compatible endpoint; the listing and usage are from memory."""

    dialect = "gemini"
    hosted_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    base = "/v1beta/openai"
    model = "gemini-2.5-flash"
    reasoning = "hidden"
    completes = False
    withholds = True
    defaults = (("top_p", 0.95), ("top_k", 64))
    bad_key = Refusal(
        400,
        "API key not valid. Please pass a valid API key.",
        details=[{"@type": f"{_RPC}.ErrorInfo", "reason": "API_KEY_INVALID"}],
    )
    breakdown = Refusal(500, "An internal error has occurred.")

    def card(self):
        return {"id": f"models/{self.model}", "owned_by": "google", "display_name": "Gemini"}

    def refusals(self):
        return {
            "rate_limit": self._exhausted("Minute"),
            "overloaded": Refusal(503, "The model is overloaded. Please try again later."),
            "quota": self._exhausted("Day"),
        }

    def check(self, ask):
        lines = [
            f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
            for name in sorted(ask.body.keys() - _FIELDS)
        ]
        if lines:
            violations = [{"description": line} for line in lines]
            details = [{"@type": f"{_RPC}.BadRequest", "fieldViolations": violations}]
            raise Refusal(400, "\n".join(lines), details=details)
        if (name := ask.get("model", "").removeprefix("models/")) != self.model:
            raise Refusal(
                404,
                f"models/{name} is not found for API version v1main, or is not supported for "
                "generateContent.",
            )
        if ask.get("presence_penalty"):
            raise Refusal(400, f"Penalty is not enabled for models/{self.model}")
        if len(ask.stop) > 5:
            raise Refusal(400, "The number of stop_sequences must not exceed 5.")

    def room(self, ask):
        """The output has a limit of its own."""
        if ask.prompt_tokens > self.context:
            raise Refusal(
                400,
                f"The input token count ({ask.prompt_tokens}) exceeds the maximum number of "
                f"tokens allowed ({self.context}).",
            )
        return 65536

    def error(self, refusal):
        status = _STATUSES[refusal.status]
        error = {"code": refusal.status, "message": refusal.message, "status": status}
        return [{"error": error | refusal.fields}]

    def finish(self, ask, reply):
        withheld = reply.end == "withheld"
        return {"finish_reason": "content_filter: RECITATION" if withheld else reply.end}

    def usage(self, ask, reply):
        """Only the total counts the thinking."""
        visible = counts(ask.prompt_tokens, reply.tokens - reply.thinking_tokens)
        return visible | {"total_tokens": ask.prompt_tokens + reply.tokens}

    def message(self, reply):
        return {"role": "assistant"} | ({"content": reply.text} if reply.text else {})

    def whole(self, ask, reply):
        body = super().whole(ask, reply)
        if reply.end == "withheld":
            for choice in body["choices"]:
                del choice["message"]
        return body

    def opening(self, ask):
        return ()

    def events(self, ask, reply):
        """Every chunk has the usage so far."""
        for sent, event in enumerate(super().events(ask, reply), 1):
            if ask.wants_usage and isinstance(event, dict):
                usage = self.usage(ask, reply)
                left = max(usage["completion_tokens"] - sent, 0)
                usage["completion_tokens"] -= left
                usage["total_tokens"] -= left
                event["usage"] = usage
            yield event

    def closing(self, ask, reply):
        yield from self.chunks(ask, {"role": "assistant"}, **self.finish(ask, reply))
        yield DONE

    def _exhausted(self, period):
        """The same words for a minute's limit and a day's: only the details differ."""
        violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
        return Refusal(
            429,
            "You exceeded your current quota, please check your plan and billing details. For "
            "more information on this error, head to: "
            "https://ai.google.dev/gemini-api/docs/rate-limits.\n"
            f"Please retry in {self.retry_after}s.",
            details=[
                {"@type": f"{_RPC}.QuotaFailure", "violations": [violation]},
                {"@type": f"{_RPC}.RetryInfo", "retryDelay": f"{self.retry_after}s"},
            ],
        )
