from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED, DONE

_RESERVED = 6
_END_OF_TEXT = 151645


class Sglang(Server):
    """From the source of SGLang 1.0.1, as run with a reasoning parser."""

    dialect = "sglang"
    reasoning = "reasoning_content"
    breakdown = Refusal(500, "Internal server error", type="InternalServerError")

    def pages(self):
        return super().pages() | {"/model_info": self.about}

    def about(self, http):
        return {"model_path": f"/models/{self.weights}", "weight_version": "default"}

    def card(self):
        return {
            "created": CREATED + len(self.requests),
            "owned_by": "sglang",
            "root": self.model,
            "parent": None,
            "max_model_len": self.context,
        }

    def refusals(self):
        return {"overloaded": Refusal(503, "The request queue is full.", type="503")}

    def check(self, ask):
        if not 0 < (value := ask.get("top_p", 1)) <= 1:
            raise Refusal(400, f"top_p must be in (0, 1], got {value}.")
        # At temperature 0 it sets top_k to 1 before it looks.
        if (value := ask.get("top_k", -1)) < 1 and value != -1 and ask.get("temperature") != 0:
            raise Refusal(400, f"top_k must be -1 (disable) or at least 1, got {value}.")
        if not 0 < (value := ask.get("repetition_penalty", 1)) <= 2:
            raise Refusal(
                400, f"repetition_penalty must be in (0, 2] (1.0 = no penalty), got {value}."
            )
        if len(ask.stop) > 32:
            raise Refusal(400, f"at most 32 stop strings are allowed, got {len(ask.stop)}")

    def room(self, ask):
        if ask.chat and (ask.limit or 0) > self.context:
            raise Refusal(
                400,
                f"max_completion_tokens is too large: {ask.limit}."
                f"This model supports at most {self.context} completion tokens.",
            )
        if ask.prompt_tokens > (most := self.context - _RESERVED):
            raise Refusal(
                400,
                f"Input length ({ask.prompt_tokens} tokens) exceeds the maximum allowed length "
                f"({most} tokens). {_context_is(most)} Use a shorter input or enable "
                "--allow-auto-truncate.",
            )
        if ask.total > self.context:
            raise Refusal(
                400,
                "Requested token count exceeds the model's maximum context length. "
                f"{_context_is(self.context)} You requested a total of {ask.total} tokens: "
                f"{ask.prompt_tokens} tokens from the input messages and {ask.limit} tokens for "
                "the completion. Please reduce the number of tokens in the input messages or the "
                "completion to fit within the limit.",
            )
        return self.context - ask.prompt_tokens

    def error(self, refusal):
        blank = {"type": "BadRequestError", "param": None, "code": refusal.status}
        return {"object": "error", "message": refusal.message} | blank | refusal.fields

    def finish(self, ask, reply):
        matched = (reply.matched or _END_OF_TEXT) if reply.end == "stop" else None
        return super().finish(ask, reply) | {"matched_stop": matched}

    def usage(self, ask, reply):
        return super().usage(ask, reply) | {"reasoning_tokens": reply.thinking_tokens}

    def broken(self, ask):
        yield {"error": self.error(self.breakdown)}
        yield DONE


def _context_is(tokens):
    return f"This model's maximum context length is {tokens} tokens on this server."
