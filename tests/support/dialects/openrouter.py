from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED, DONE, reasoning_details

_SUPPORTED = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "presence_penalty")
_SUPPORTED += ("frequency_penalty", "seed", "stop", "max_tokens", "reasoning")


class OpenRouter(Server):
    """From OpenRouter's docs, its SDK 1.3 and users' reports, with context compression off."""

    dialect = "openrouter"
    hosted_url = "https://openrouter.ai/api/v1"
    base = "/api/v1"
    model = "qwen/qwen3-32b"
    reasoning = "reasoning"
    withholds = True
    lists_without_key = True
    takes_n = False
    bad_key = Refusal(401, "User not found.")
    breakdown = Refusal(502, "Provider disconnected unexpectedly")

    def listing(self, http):
        card = {
            "id": self.model,
            "canonical_slug": f"{self.model}-04-28",
            "name": "Qwen: Qwen3 32B",
            "created": CREATED,
            "context_length": self.context,
            "pricing": {"prompt": "0.0000001", "completion": "0.0000003"},
            "top_provider": {"context_length": self.context, "is_moderated": False},
            "supported_parameters": _SUPPORTED,
        }
        return {"data": [card]}

    def refusals(self):
        return {
            "rate_limit": Refusal(429, "Provider returned error", waits=True),
            "overloaded": Refusal(502, "Provider returned error"),
            "quota": Refusal(
                402,
                "This request requires more credits, or fewer max_tokens. You requested up to "
                "4096 tokens, but can only afford 222. To increase, visit "
                "https://openrouter.ai/settings/credits and upgrade to a paid account",
                metadata={"limit_source": "openrouter_credits"},
            ),
        }

    def check(self, ask):
        # A suffix such as :nitro chooses among providers, and is not listed.
        if ask.get("model", "").partition(":")[0] != self.model:
            raise Refusal(400, f"{ask.get('model')} is not a valid model ID")

    def room(self, ask):
        if ask.total > self.context:
            output = f", {ask.limit} in the output" if ask.limit else ""
            raise Refusal(
                400,
                f"This endpoint's maximum context length is {self.context} tokens. However, you "
                f"requested about {ask.total} tokens ({ask.prompt_tokens} of text input{output}). "
                "Please reduce the length of either one, or use the context-compression plugin "
                "to compress your prompt automatically.",
                metadata={"provider_name": None},
            )
        return self.context - ask.prompt_tokens

    def error(self, refusal):
        return {"error": {"message": refusal.message, "code": refusal.status} | refusal.fields}

    def named(self, ask):
        return self.model

    def finish(self, ask, reply):
        finish = super().finish(ask, reply)
        return finish | {"native_finish_reason": finish["finish_reason"]}

    def usage(self, ask, reply):
        return super().usage(ask, reply) | reasoning_details(reply)

    def whole(self, ask, reply):
        """Once the provider has begun, the status is 200 whatever follows."""
        if reply.end == "mid_stream":
            return self.error(self.breakdown)
        return super().whole(ask, reply)

    def opening(self, ask):
        yield ": OPENROUTER PROCESSING"

    def chunks(self, ask, delta, **fields):
        if thought := delta.get("reasoning"):
            delta = delta | {"reasoning_details": [{"type": "reasoning.text", "text": thought}]}
        return super().chunks(ask, {"role": "assistant", "content": ""} | delta, **fields)

    def closing(self, ask, reply):
        yield from self.chunks(ask, {}, **self.finish(ask, reply))
        for chunk in self.chunks(ask, {}):
            yield chunk | {"usage": self.usage(ask, reply)}
        yield DONE

    def broken(self, ask):
        for chunk in self.chunks(ask, {}, finish_reason="error"):
            yield chunk | self.error(self.breakdown)
