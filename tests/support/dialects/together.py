from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED

_BILLING = "Please navigate to https://api.together.xyz/settings/billing"


class Together(Server):
    """From Together's SDK 3.7 and users' reports; the listing's fields are from memory."""

    dialect = "together"
    hosted_url = "https://api.together.ai/v1"
    model = "meta-llama/Llama-3.3-70B-Instruct-Turbo"
    reasoning = "reasoning"
    bad_key = Refusal(401, "Invalid API key provided.", code="invalid_api_key")
    breakdown = Refusal(500, "Internal server error", type="server_error")

    def listing(self, http):
        return super().listing(http)["data"]

    def card(self):
        return {
            "created": CREATED,
            "type": "chat",
            "organization": "Meta",
            "context_length": self.context,
            "pricing": {"input": 0.88, "output": 0.88},
        }

    def refusals(self):
        return {
            "rate_limit": Refusal(
                429,
                "You have been rate limited. Your rate limit is 60 queries per minute. "
                f"{_BILLING} to upgrade to a paid plan.",
                type="credit_limit",
            ),
            "overloaded": Refusal(503, "Service unavailable", type="service_unavailable"),
            "quota": Refusal(
                402,
                f"Credit limit exceeded. {_BILLING} to add credit or upgrade your plan.",
                type="credit_limit",
            ),
        }

    def check(self, ask):
        if ask.get("model") != self.model:
            raise Refusal(
                404,
                f"Unable to access model {ask.get('model')}. Please visit "
                "https://api.together.ai/models to view the list of supported models.",
                code="model_not_available",
            )

    def sampling(self, ask):
        return super().sampling(ask) | {"max_tokens": ask.get("max_tokens")}

    def room(self, ask):
        limit = ask.get("max_tokens", 1)
        shortens = ask.get("context_length_exceeded_behavior") == "truncate"
        # Its messages name one more than the context.
        most = self.context + 1
        if ask.prompt_tokens + (1 if shortens else limit) > most:
            raise Refusal(
                400,
                f"Input validation error: `inputs` tokens + `max_new_tokens` must be <= {most}. "
                f"Given: {ask.prompt_tokens} `inputs` tokens and {limit} `max_new_tokens`",
            )
        return most - ask.prompt_tokens

    def finish(self, ask, reply):
        ended = reply.end == "stop" and not reply.matched
        return {"finish_reason": "eos" if ended else reply.end}

    def closing(self, ask, reply):
        return self.closing_with_usage(ask, reply)
