from aiohttp import web

from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server

_PAGE = 20
_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(Server):
    """From Anthropic's page on OpenAI compatibility, its SDK 2.25 and users' reports."""

    dialect = "anthropic"
    hosted_url = "https://api.anthropic.com/v1"
    model = "claude-sonnet-4-5"
    dated = "claude-sonnet-4-5-20250929"
    reasoning = "hidden"
    completes = False
    withholds = True
    most_output = 64000
    takes = ("temperature", "top_p", "stop", "max_tokens")
    bad_key = Refusal(401, "Invalid Anthropic API Key")
    breakdown = Refusal(529, "Overloaded")

    def listing(self, http):
        """The model is on the second page, and only under its dated name."""
        if "anthropic-version" not in http.headers:
            raise Refusal(400, "anthropic-version: header is required")
        names = [*(f"claude-other-{number}" for number in range(_PAGE)), self.dated]
        if (after := http.query.get("after_id")) in names:
            names = names[names.index(after) + 1 :]
        page = names[: int(http.query.get("limit", _PAGE))]
        card = {
            "type": "model",
            "display_name": "Claude",
            "created_at": "2025-09-29T00:00:00Z",
            "max_input_tokens": self.context,
            "max_tokens": self.most_output,
        }
        return {
            "data": [card | {"id": name} for name in page],
            "has_more": len(page) < len(names),
            "first_id": page[0] if page else None,
            "last_id": page[-1] if page else None,
        }

    def authorize(self, http):
        if http.headers.get("x-api-key") == self.key:
            return
        if http.method == "GET":
            bearer = "Authorization" in http.headers
            raise Refusal(401, "Invalid bearer token" if bearer else "invalid x-api-key")
        super().authorize(http)

    def refusals(self):
        return {
            "rate_limit": Refusal(
                429,
                "This request would exceed your account's rate limit. Please try again later.",
                waits=True,
            ),
            "overloaded": self.breakdown,
            "quota": Refusal(
                400,
                "Your credit balance is too low to access the Anthropic API. "
                "Please go to Plans & Billing to upgrade or purchase credits.",
            ),
        }

    def check(self, ask):
        if ask.get("model") not in (self.model, self.dated):
            raise Refusal(404, f"model: {ask.get('model')}")
        if ask.get("n", 1) != 1:
            raise Refusal(400, "n: Input should be 1")
        self.check_sampling(ask)
        if not all(each.strip() for each in ask.stop):
            raise Refusal(400, "stop_sequences: each stop sequence must contain non-whitespace")
        if (ask.limit or 0) > self.most_output:
            raise Refusal(
                400,
                f"max_tokens: {ask.limit} > {self.most_output}, which is the maximum allowed "
                f"number of output tokens for {self.dated}",
            )

    def check_sampling(self, ask):
        if ask.get("temperature") is not None and ask.get("top_p") is not None:
            raise Refusal(
                400,
                "`temperature` and `top_p` cannot both be specified for this model. "
                "Please use only one.",
            )

    def sampling(self, ask):
        return super().sampling(ask) | {"temperature": min(ask.get("temperature", 1.0), 1.0)}

    def room(self, ask):
        if ask.prompt_tokens > self.context:
            long = f"prompt is too long: {ask.prompt_tokens} tokens > {self.context} maximum"
            raise Refusal(400, long)
        if ask.total > self.context:
            raise Refusal(
                400,
                f"input length and `max_tokens` exceed context limit: {ask.prompt_tokens} + "
                f"{ask.limit} > {self.context}, decrease input length or `max_tokens` and try "
                "again",
            )
        return self.context - ask.prompt_tokens

    def refuse(self, refusal, ask=None):
        if ask:
            return super().refuse(refusal, ask)
        # The listing belongs to the native API.
        error = {"type": _kind(refusal), "message": refusal.message}
        return web.json_response({"type": "error", "error": error}, status=refusal.status)

    def error(self, refusal):
        return {"error": super().error(refusal)["error"] | {"code": _kind(refusal)}}

    def named(self, ask):
        return self.dated


class AnthropicWithoutSampling(Anthropic):
    """Opus 4.7 and later, from users' reports: no sampling value may be set."""

    model = dated = "claude-opus-4-7"

    def check_sampling(self, ask):
        for name in ("temperature", "top_p"):
            if ask.get(name) is not None:
                raise Refusal(400, f"`{name}` is deprecated for this model.")


def _kind(refusal):
    return _TYPES.get(refusal.status, "invalid_request_error")
