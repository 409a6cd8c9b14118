from dataclasses import replace

from aiohttp import web

from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server, event_stream
from tests.support.dialects.shapes import DONE

# It generates in rounds of this many tokens, and checks only the first against the context.
_ROUND = 1024


class Tgi(Server):
    """From the source of the router of Text Generation Inference 3.3.6."""

    dialect = "tgi"
    reasoning = "inline"
    fingerprint = "3.3.6-native"
    lists_without_key = True
    takes_n = False
    takes = ("temperature", "top_p", "frequency_penalty", "seed", "stop", "max_tokens")
    breakdown = Refusal(
        424, "Request failed during generation: Server error: CUDA error", error_type="generation"
    )

    def pages(self):
        return super().pages() | {"/info": self.about}

    def card(self):
        return {"created": 0, "owned_by": self.model}

    def about(self, http):
        return {
            "model_id": self.model,
            "model_sha": self.digest[:40],
            "max_stop_sequences": 4,
            "max_input_tokens": self.context - 1,
            "max_total_tokens": self.context,
            "router": "text-generation-router",
            "version": "3.3.6",
        }

    def refusals(self):
        return {"overloaded": Refusal(429, "Model is overloaded", error_type="overloaded")}

    def check(self, ask):
        if isinstance(ask.get("stop"), str):
            raise _unreadable("stop: invalid type: string, expected a sequence")
        if ask.get("seed", 0) < 0:
            raise _unreadable("seed: invalid value: integer, expected u64")
        if ask.get("temperature", 1) < 0:
            raise _invalid("`temperature` must be strictly positive")
        if self.sampling(ask)["repetition_penalty"] <= 0:
            raise _invalid("`repetition_penalty` must be strictly positive")
        if not 0 < ask.get("top_p", 0.5) < 1:
            raise _invalid("`top_p` must be > 0.0 and < 1.0")
        if ask.limit == 0:
            raise _invalid("`max_new_tokens` must be strictly positive")
        if len(ask.stop) > 4:
            raise _invalid(f"`stop` supports up to 4 stop sequences. Given: {len(ask.stop)}")

    def sampling(self, ask):
        penalty = ask.get("presence_penalty", -1) + 2
        if not ask.chat:
            penalty = ask.get("repetition_penalty", 1.0)
        return super().sampling(ask) | {"repetition_penalty": penalty}

    def room(self, ask):
        left = max(self.context - ask.prompt_tokens, 0)
        first = min(ask.limit or left, _ROUND)
        if ask.prompt_tokens + first > self.context:
            raise _invalid(
                f"`inputs` tokens + `max_new_tokens` must be <= {self.context}. "
                f"Given: {ask.prompt_tokens} `inputs` tokens and {first} `max_new_tokens`"
            )
        if not left:
            raise _invalid(
                f"`inputs` must have less than {self.context - 1} tokens. "
                f"Given: {ask.prompt_tokens}"
            )
        return left

    def refuse(self, refusal, ask=None):
        if refusal is self.bad_key:
            return web.Response(status=401)
        if not refusal.fields:
            return web.Response(status=refusal.status, text=refusal.message)
        # A stream has begun before the request is validated or queued.
        if ask and ask.stream:
            return event_stream(_failed(refusal))
        return super().refuse(refusal, ask)

    def error(self, refusal):
        return {"error": refusal.message} | refusal.fields

    def named(self, ask):
        return self.model if ask.get("model", "tgi") == "tgi" else ask.get("model")

    def finish(self, ask, reply):
        return {"finish_reason": "stop_sequence" if reply.matched else reply.end}

    def whole(self, ask, reply):
        return super().whole(ask, _with_stop(reply))

    def events(self, ask, reply):
        yield ":"
        yield from super().events(ask, _with_stop(reply))

    def chunks(self, ask, delta, **fields):
        return super().chunks(ask, delta, **({} if ask.chat else {"finish_reason": ""}) | fields)

    def closing(self, ask, reply):
        if ask.chat:
            yield from super().closing(ask, reply)
            return
        delta, finish = {}, self.finish(ask, reply)
        if finish["finish_reason"] == "stop":
            # Only chat leaves special tokens out of a stream.
            delta, finish = {"content": "<|endoftext|>"}, {"finish_reason": "eos_token"}
        for chunk in self.chunks(ask, delta, **finish):
            yield chunk | {"usage": self.usage(ask, reply)}
        yield DONE

    def broken(self, ask):
        return _failed(self.breakdown)


def _with_stop(reply):
    return replace(reply, text=reply.text + (reply.matched or ""))


def _failed(refusal):
    return [{"error": {"message": refusal.message, "http_status_code": 422}}, DONE]


def _invalid(message):
    return Refusal(422, f"Input validation error: {message}", error_type="validation")


def _unreadable(message):
    return Refusal(422, f"Failed to deserialize the JSON body into the target type: {message}")
