from tests.support.dialects.exchange import NEUTRAL, Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED


class LlamaCpp(Server):
    """From runs of xllamacpp 2026.10.11549; its thinking, key and faults are from memory."""

    dialect = "llama.cpp"
    reasoning = "reasoning_content"
    fingerprint = "b0-unknown"
    takes = tuple(name for name in NEUTRAL if name != "repetition_penalty")
    defaults = (("temperature", 0.8), ("top_k", 40), ("top_p", 0.95), ("min_p", 0.05))
    bad_key = Refusal(401, "Invalid API Key", type="authentication_error")
    breakdown = Refusal(500, "Compute error.", type="server_error")

    def pages(self):
        return super().pages() | {"/props": self.about}

    def listing(self, http):
        like_ollama = {"name": self.model, "model": self.model, "digest": ""}
        return {"models": [like_ollama]} | super().listing(http)

    def card(self):
        return {
            "aliases": [self.model],
            "created": CREATED + len(self.requests),
            "owned_by": "llamacpp",
            "meta": {
                "n_ctx": self.context,
                "n_ctx_train": 131072,
                "n_params": 134515008,
                "size": 143025408,
            },
        }

    def about(self, http):
        return {
            "default_generation_settings": {"n_ctx": self.context},
            "model_alias": self.model,
            "model_path": f"/models/{self.weights}.gguf",
            "build_info": self.fingerprint,
        }

    def refusals(self):
        return {"overloaded": Refusal(503, "Loading model", type="unavailable_error")}

    def sampling(self, ask):
        return super().sampling(ask) | {"repetition_penalty": ask.get("repeat_penalty", 1.0)}

    def room(self, ask):
        if ask.prompt_tokens >= self.context:
            raise Refusal(
                400,
                f"request ({ask.prompt_tokens} tokens) exceeds the available context size "
                f"({self.context} tokens), try increasing it",
                type="exceed_context_size_error",
                n_prompt_tokens=ask.prompt_tokens,
                n_ctx=self.context,
            )
        return self.context - ask.prompt_tokens

    def error(self, refusal):
        return {"error": {"code": refusal.status, "message": refusal.message} | refusal.fields}

    def named(self, ask):
        return self.model

    def message(self, reply):
        return super().message(reply) | {"content": reply.text}

    def opening(self, ask):
        return self.chunks(ask, {"role": "assistant", "content": None}) if ask.chat else ()

    def closing(self, ask, reply):
        return super().closing(ask, reply) if ask.chat else self.closing_with_usage(ask, reply)
