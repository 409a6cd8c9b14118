"""What every twin does with a request: authorize, check, sample, fit, fail or answer."""

import hashlib
import json

from aiohttp import web

from tests.support.dialects.exchange import NEUTRAL, Ask, Refusal, Reply, generate
from tests.support.dialects.listener import Listener
from tests.support.dialects.shapes import Shapes

ANSWER = "```python\ndef add(x, y):\n    return x + y\n```"


class Server(Shapes, Listener):
    dialect = None
    hosted_url = None
    base = "/v1"
    model = "org/model"
    key = "scripted-key"
    completes = True
    withholds = False
    lists_without_key = False
    # The sampling fields that it reads, and its defaults where they are not neutral.
    takes = tuple(NEUTRAL)
    defaults = ()
    bad_key = Refusal(401, "Unauthorized")

    def __init__(self, *, answer=ANSWER, thinking="", context=4096, weights="a", retry_after=1):
        self.answer = answer
        self.thinking = thinking
        self.context = context
        self.weights = weights
        self.retry_after = retry_after
        self.requests = []
        self.applied = None
        self._failures = []

    @property
    def url(self):
        return self.origin + self.base

    @property
    def faults(self):
        return (*self.refusals(), *(["withheld"] if self.withholds else []), "mid_stream")

    @property
    def digest(self):
        return hashlib.sha256(self.weights.encode()).hexdigest()

    def fail_next(self, kind, times=1):
        assert kind in self.faults, f"{type(self).__name__} has only {self.faults}"
        self._failures.append([kind, times])

    def recover(self):
        self._failures = []

    def refusals(self):
        """The faults that are refusals, by kind."""
        return {}

    def pages(self):
        """What GET answers, by path: a function from the HTTP request to JSON."""
        return {f"{self.base}/models": self.listing}

    def listing(self, http):
        return {"object": "list", "data": [{"id": self.model, "object": "model"} | self.card()]}

    def card(self):
        return {}

    def authorize(self, http):
        if self.key and http.headers.get("Authorization") != f"Bearer {self.key}":
            raise self.bad_key

    def check(self, ask):
        """Raise the `Refusal` of a model or a field that the real server refuses."""

    def sampling(self, ask):
        given = {name: ask.get(name) for name in NEUTRAL}
        given |= {"stop": ask.stop, "max_tokens": ask.limit}
        taken = {name: given[name] for name in self.takes if given[name] is not None}
        applied = NEUTRAL | dict(self.defaults) | taken
        return applied | ({"top_k": None} if (applied["top_k"] or 0) < 1 else {})

    def room(self, ask):
        """The tokens left for the reply, or None for no bound. It raises the overflow."""
        raise NotImplementedError

    def refuse(self, refusal, ask=None):
        headers = {"Retry-After": str(self.retry_after)} if refusal.waits else {}
        return web.json_response(self.error(refusal), status=refusal.status, headers=headers)

    def routes(self):
        routes = [web.get(path, self._reader(page)) for path, page in self.pages().items()]
        routes.append(web.post(f"{self.base}/chat/completions", self.serve))
        if self.completes:
            routes.append(web.post(f"{self.base}/completions", self.serve))
        return routes

    async def serve(self, http):
        ask = Ask(await http.json(), chat=http.path.endswith("/chat/completions"))
        self.requests.append(ask.body)
        self.applied = None
        try:
            self.authorize(http)
            self.check(ask)
            reply = self._reply(ask)
            if ask.stream:
                return event_stream(self.events(ask, reply))
            return web.json_response(self.whole(ask, reply))
        except Refusal as refusal:
            return self.refuse(refusal, ask)

    def _reader(self, page):
        async def read(http):
            try:
                if not self.lists_without_key:
                    self.authorize(http)
                return web.json_response(page(http))
            except Refusal as refusal:
                return self.refuse(refusal)

        return read

    def _reply(self, ask):
        applied = self.sampling(ask)
        bounds = [bound for bound in (applied["max_tokens"], self.room(ask)) if bound is not None]
        fault = self._next_fault()
        if refusal := self.refusals().get(fault):
            raise refusal
        self.applied = applied
        if fault == "withheld":
            return Reply("", "", fault)
        text = self.answer(ask.body) if callable(self.answer) else self.answer
        thinking = self.thinking if self.reasoning else ""
        if thinking and (self.reasoning == "inline" or not ask.chat):
            thinking, text = "", f"<think>{thinking}</think>{text}"
        reply = generate(thinking, text, applied["stop"], min(bounds, default=None))
        return Reply(reply.thinking, reply.text[: len(reply.text) // 2], fault) if fault else reply

    def _next_fault(self):
        for failure in self._failures:
            if failure[1] > 0:
                failure[1] -= 1
                return failure[0]
        return None


def event_stream(events):
    async def lines():
        for event in events:
            yield f"{event}\n\n".encode()

    # Made here, so that a mistake in them is the handler's and reaches the test.
    events = [each if isinstance(each, str) else f"data: {json.dumps(each)}" for each in events]
    return web.Response(body=lines(), content_type="text/event-stream")
