from aiohttp import web

from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED, DONE, reasoning_details


class Vllm(Server):
    """From the source of vLLM 0.35.0, as run with a reasoning parser."""

    dialect = "vllm"
    reasoning = "reasoning"
    breakdown = Refusal(500, "Internal server error", type="InternalServerError")

    def card(self):
        return {
            "created": CREATED + len(self.requests),
            "owned_by": "vllm",
            "root": f"/models/{self.weights}",
            "parent": None,
            "max_model_len": self.context,
        }

    def refusals(self):
        busy = (
            "The engine is currently busy and cannot accept new requests. "
            "Please try again later or on a different instance."
        )
        return {"overloaded": Refusal(503, busy, type="Service Unavailable")}

    def check(self, ask):
        if ask.get("model", self.model) != self.model:
            missing = f"The model `{ask.get('model')}` does not exist."
            raise Refusal(404, missing, type="NotFoundError", param="model")
        if ask.get("stream_options") and not ask.stream:
            raise Refusal(400, "Stream options can only be defined when `stream=True`.")
        if len(ask.stop) > 4:
            many = f"List should have at most 4 items after validation, not {len(ask.stop)}"
            raise Refusal(400, many, param="stop")
        if not 0 <= (value := ask.get("temperature", 1)) <= 2:
            raise _invalid(f"temperature must be in [0, 2], got {value}.", "temperature", value)
        if not 0 < (value := ask.get("top_p", 1)) <= 1:
            raise _invalid(f"top_p must be in (0, 1], got {value}.", "top_p", value)
        if (value := ask.get("top_k", 0)) < -1:
            raise Refusal(400, f"top_k must be 0 (disable), or at least 1, got {value}.")
        if (value := ask.limit) is not None and value < 1:
            raise _invalid(f"max_tokens must be at least 1, got {value}.", "max_tokens", value)

    def sampling(self, ask):
        unset = ask.limit is None and not ask.chat
        return super().sampling(ask) | ({"max_tokens": 16} if unset else {})

    def room(self, ask):
        if (ask.limit or 0) > self.context:
            name = "max_completion_tokens" if ask.get("max_completion_tokens") else "max_tokens"
            raise _invalid(
                f"{name}={ask.limit} cannot be greater than max_model_len={self.context}. "
                "Please request fewer output tokens.",
                name,
                ask.limit,
            )
        if ask.prompt_tokens > self.context:
            # Its tokenizer stops one token past the context.
            raise _invalid(
                f"This model's maximum context length is {self.context} tokens. However, your "
                f"prompt contains at least {self.context + 1} input tokens, which exceeds this "
                "limit even without any output tokens. Please reduce the length of the input "
                "prompt.",
                "input_tokens",
                self.context + 1,
            )
        if ask.prompt_tokens == self.context:
            raise Refusal(
                400,
                f"The decoder prompt (length {self.context}) plus the number of requested output "
                f"tokens (at least 1) is longer than the maximum model length of {self.context}.",
            )
        return self.context - ask.prompt_tokens

    def refuse(self, refusal, ask=None):
        if refusal is self.bad_key:
            return web.json_response({"error": "Unauthorized"}, status=401)
        return super().refuse(refusal, ask)

    def error(self, refusal):
        blank = {"type": "BadRequestError", "param": None, "code": refusal.status}
        return {"error": {"message": refusal.message} | blank | refusal.fields}

    def finish(self, ask, reply):
        return super().finish(ask, reply) | {"stop_reason": reply.matched}

    def usage(self, ask, reply):
        return super().usage(ask, reply) | (reasoning_details(reply) if ask.chat else {})

    def broken(self, ask):
        yield {"error": Vllm.error(self, self.breakdown)["error"]}
        yield DONE


class OldVllm(Vllm):
    """vLLM about 0.8, from memory of its source: flat errors, and no shortening of a reply."""

    reasoning = "reasoning_content"

    def refusals(self):
        return {}

    def check(self, ask):
        if ask.get("top_k") == 0:
            raise Refusal(400, "top_k must be -1 (disable), or at least 1, got 0.")
        super().check(ask)

    def room(self, ask):
        if ask.total > self.context or ask.prompt_tokens >= self.context:
            asked = f"{ask.total} tokens in the messages, Please reduce the length of the messages."
            if ask.limit:
                asked = (
                    f"{ask.total} tokens ({ask.prompt_tokens} in the messages, {ask.limit} in the "
                    "completion). Please reduce the length of the messages or completion."
                )
            raise Refusal(
                400,
                f"This model's maximum context length is {self.context} tokens. "
                f"However, you requested {asked}",
            )
        return self.context - ask.prompt_tokens

    def error(self, refusal):
        return {"object": "error"} | super().error(refusal)["error"]

    def usage(self, ask, reply):
        return Server.usage(self, ask, reply)


def _invalid(message, name, value):
    return Refusal(400, f"{message} (parameter={name}, value={value})", param=name)
