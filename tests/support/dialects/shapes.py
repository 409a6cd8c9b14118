"""The bodies and events of the OpenAI API. A server overrides what it does otherwise."""

from tests.support.dialects.exchange import Refusal, tokens_of

DONE = "data: [DONE]"
CREATED = 1_790_000_000


class Shapes:
    """An event is a JSON value, or a string for a line as it is sent."""

    reasoning = None
    fingerprint = None
    takes_n = True
    breakdown = Refusal(500, "Internal server error")

    def error(self, refusal):
        blank = {"type": "invalid_request_error", "param": None, "code": None}
        return {"error": {"message": refusal.message} | blank | refusal.fields}

    def named(self, ask):
        return ask.get("model")

    def finish(self, ask, reply):
        """The fields of a choice that say how it ended."""
        return {"finish_reason": "content_filter" if reply.end == "withheld" else reply.end}

    def usage(self, ask, reply):
        return counts(ask.prompt_tokens, reply.tokens * len(self.indexes(ask)))

    def indexes(self, ask):
        return range(ask.get("n", 1) if self.takes_n else 1)

    def message(self, reply):
        message = {"role": "assistant", "content": reply.text or None}
        if self._shows(reply):
            message[self.reasoning] = reply.thinking
        return message

    def head(self, ask):
        kind = "chat.completion.chunk" if ask.stream else "chat.completion"
        head = {
            "id": "chatcmpl-1",
            "object": kind if ask.chat else "text_completion",
            "created": CREATED,
            "model": self.named(ask),
        }
        return head | ({"system_fingerprint": self.fingerprint} if self.fingerprint else {})

    def whole(self, ask, reply):
        if reply.end == "mid_stream":
            raise self.breakdown
        said = {"message": self.message(reply)} if ask.chat else {"text": reply.text}
        choices = [{"index": i} | said | self.finish(ask, reply) for i in self.indexes(ask)]
        return self.head(ask) | {"choices": choices, "usage": self.usage(ask, reply)}

    def events(self, ask, reply):
        yield from self.opening(ask)
        if self._shows(reply):
            for token in tokens_of(reply.thinking):
                yield from self.chunks(ask, {self.reasoning: token})
        for token in tokens_of(reply.text):
            yield from self.chunks(ask, {"content": token})
        yield from self.broken(ask) if reply.end == "mid_stream" else self.closing(ask, reply)

    def chunks(self, ask, delta, **fields):
        said = {"delta": delta} if ask.chat else {"text": delta.get("content") or ""}
        for index in self.indexes(ask):
            choice = {"index": index, "finish_reason": None} | said | fields
            yield self.head(ask) | {"choices": [choice]}

    def opening(self, ask):
        if ask.chat:
            yield from self.chunks(ask, {"role": "assistant", "content": ""})

    def closing(self, ask, reply):
        yield from self.chunks(ask, {}, **self.finish(ask, reply))
        if ask.wants_usage:
            yield self.head(ask) | {"choices": [], "usage": self.usage(ask, reply)}
        yield DONE

    def closing_with_usage(self, ask, reply):
        """Usage in the finishing chunk, whether it was asked for or not."""
        for chunk in self.chunks(ask, {}, **self.finish(ask, reply)):
            yield chunk | {"usage": self.usage(ask, reply)}
        yield DONE

    def broken(self, ask):
        yield self.error(self.breakdown)

    def _shows(self, reply):
        return reply.thinking and self.reasoning not in (None, "inline", "hidden")


def counts(prompt, completion):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
    }


def reasoning_details(reply):
    return {"completion_tokens_details": {"reasoning_tokens": reply.thinking_tokens}}
