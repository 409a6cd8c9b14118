from dataclasses import replace

from tests.support.dialects.exchange import Refusal, tokens_of
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED, counts

_MOST_REPEATS = 31


class Ollama(Server):
    """From runs of Ollama 0.24.0, and from its source for thinking and faults."""

    dialect = "ollama"
    model = "smol"
    key = None
    reasoning = "reasoning"
    fingerprint = "fp_ollama"
    takes_n = False
    takes = ("temperature", "top_p", "presence_penalty", "frequency_penalty", "seed", "stop")
    defaults = (("top_k", 40), ("repetition_penalty", 1.1))
    # Off unless set, so that a filler such as "x" * 400 is an ordinary answer.
    aborts_loops = False
    breakdown = Refusal(500, "an error was encountered while running the model: unexpected EOF")
    _loaded = False

    @property
    def tagged(self):
        return f"{self.model}:latest"

    def pages(self):
        return super().pages() | {
            "/api/version": lambda _: {"version": "0.24.0"},
            "/api/tags": lambda _: {"models": [self._entry()]},
            "/api/ps": self.running,
        }

    def card(self):
        return {"id": self.tagged, "created": CREATED, "owned_by": "library"}

    def running(self, http):
        loaded = self._entry() | {"context_length": self.context}
        return {"models": [loaded] if self._loaded else []}

    def refusals(self):
        busy = "server busy, please try again.  maximum pending requests exceeded"
        return {"overloaded": Refusal(503, busy)}

    def check(self, ask):
        if (seed := ask.get("seed", 0)) >= 2**63:
            raise Refusal(
                400,
                f"json: cannot unmarshal number {seed} into Go struct field "
                "ChatCompletionRequest.seed of type int",
            )
        if ask.get("model") not in (self.model, self.tagged):
            raise Refusal(404, f"model '{ask.get('model')}' not found")
        self._loaded = True

    def sampling(self, ask):
        return super().sampling(ask) | {"max_tokens": ask.get("max_tokens") or None}

    def room(self, ask):
        """It never refuses: it drops messages, cuts the prompt and shifts the context."""
        return

    def error(self, refusal):
        kind = {400: "invalid_request_error", 404: "not_found_error"}.get(refusal.status)
        return {"error": super().error(refusal)["error"] | {"type": kind or "api_error"}}

    def usage(self, ask, reply):
        return counts(self._kept_tokens(ask), reply.tokens)

    def message(self, reply):
        return super().message(reply) | {"content": reply.text}

    def whole(self, ask, reply):
        if not (looping := self.aborts_loops and _looping(reply)):
            return super().whole(ask, reply)
        return super().whole(ask, looping) | {"usage": counts(0, 0)}

    def events(self, ask, reply):
        return super().events(ask, (self.aborts_loops and _looping(reply)) or reply)

    def closing(self, ask, reply):
        return super().closing(ask, reply) if reply.end else ()

    def opening(self, ask):
        return ()

    def chunks(self, ask, delta, **fields):
        for chunk in super().chunks(ask, {"role": "assistant", "content": ""} | delta, **fields):
            yield chunk | ({"usage": counts(0, 0)} if ask.wants_usage and not ask.chat else {})

    def broken(self, ask):
        """The error is read as a reply with nothing in it, and so is lost."""
        for chunk in self.chunks(ask, {}):
            yield chunk | {"model": ""}

    def _kept_tokens(self, ask):
        """The oldest messages go first. System messages and the last one stay."""
        sizes = ask.message_tokens
        kept = sum(sizes)
        for message, size in zip(ask.get("messages", [])[:-1], sizes, strict=False):
            if kept > self.context and message["role"] != "system":
                kept -= size
        return min(kept, self.context)

    def _entry(self):
        return {"name": self.tagged, "model": self.tagged, "digest": self.digest}


def _looping(reply):
    """It gives up on a model that repeats one token: no finish reason, no usage and no error."""
    tokens = tokens_of(reply.text)
    for end in range(_MOST_REPEATS, len(tokens)):
        if len(set(tokens[end - _MOST_REPEATS : end + 1])) == 1:
            return replace(reply, text="".join(tokens[:end]), end=None, matched=None)
    return None
