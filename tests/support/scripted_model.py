"""A scripted OpenAI-compatible server, for faults and load. It is no model.

    def script(request):
        return Status(429, retry_after=0) if request.repeat == 0 else "def f(): ..."

    with ScriptedModel(script) as model:
        ...  # model.url, model.requests, model.peak

Its bodies and errors have vLLM's shapes. A token is four characters.
"""

import asyncio
import contextlib
import inspect
import json
import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice

from aiohttp import web

from evalmill.model.trial import TRIAL_PROMPT


@dataclass(frozen=True)
class Request:
    """`prompt` is the last message, or the completion's prompt. `repeat` counts the earlier
    requests with this model, prompt and seed, and `number` all earlier ones."""

    prompt: str
    seed: int | None
    model: str
    body: dict
    headers: dict
    api: str
    number: int
    repeat: int
    time: float


@dataclass(frozen=True)
class Answer:
    """A reply with more than its text. `usage` is (prompt, completion), or False for none."""

    text: str | None
    finish_reason: str | None = "stop"
    usage: tuple[int, int] | bool = True
    reasoning: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class Paced(Answer):
    """An answer streamed evenly over `seconds`, with so many `characters` in each event.

    The events of each `write_seconds` go out together, which keeps the server cheap.
    """

    seconds: float = 0.0
    characters: int = 4
    write_seconds: float = 0.1


@dataclass(frozen=True)
class Status:
    code: int
    retry_after: float | str | None = None
    message: str = "A scripted fault."


@dataclass(frozen=True)
class Raw:
    """Exactly these bytes."""

    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Pieces:
    """A body in these pieces: bytes to send, or something to await first."""

    pieces: list


@dataclass(frozen=True)
class Delay:
    seconds: float
    then: object


@dataclass(frozen=True)
class Hang:
    """No reply, until the client gives up or the server stops."""


@dataclass(frozen=True)
class Drop:
    """The connection closes: at once, or `midway` through the body."""

    midway: bool = False


def CutOff(text):
    return Answer(text, "length")


def NullContent():
    return Answer(None)


def Abort(finish_reason="abort"):
    return Answer("def half_of_a", finish_reason)


def BrokenJson():
    return Raw(b'{"choices": [{"message": {"content": "def ')


def Overflow():
    return Status(400, message="This model's maximum context length is 4096 tokens.")


def Redirect(location):
    return Raw(b"", 307, {"Location": location})


def count_tokens(text):
    return (len(text or "") + 3) // 4


class ScriptedModel:
    """`script` is a reply, or a function (sync or async) from a `Request` to one.

    A sync function runs on the server's loop, so it must not block: return `Delay`. If it raises,
    the client gets a 400 and leaving the `with` block raises the error.

    `models` (a name or several) and `script` may be changed while it runs. With `slots`, requests
    past that many wait their turn, as in vLLM; `in_flight` and `peak` count those too. With another
    `owner` it is an unknown server, and with `models` of None it has no list and takes any name.
    """

    def __init__(
        self,
        script,
        *,
        models="scripted",
        api_key=None,
        slots=None,
        record=True,
        host="127.0.0.1",
        port=0,
        max_model_len=4096,
        owner="vllm",
        streams=True,
        ssl=None,
    ):
        self.owner = owner
        self.streams = streams
        self.ssl = ssl
        self.root = None
        # Whether the request before a sweep starts is answered apart from the script.
        self.takes_trials = False
        self.script = script
        self.models = models
        self.api_key = api_key
        self.slots = slots
        self.record = record
        self.host = host
        self.port = port
        self.max_model_len = max_model_len
        self.requests = []
        self.count = 0
        self.answered = 0
        self.in_flight = 0
        self.peak = 0
        self.busy_seconds = 0.0
        self._repeats = Counter()
        self._errors = []
        self._thread = None

    @property
    def url(self):
        return f"http{'s' if self.ssl else ''}://{self.host}:{self.port}/v1"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        if self._errors:
            raise self._errors[0]

    def start(self):
        """Listen: after `stop`, on the same port."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Go away as a killed server does: requests in flight lose their connections."""
        if self._thread is None:
            return
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._thread = None

    async def _listen(self):
        self._turn = asyncio.Semaphore(self.slots) if self.slots else contextlib.nullcontext()
        app = web.Application(client_max_size=64 << 20)
        app.router.add_get("/v1/models", self._list_models)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/completions", self._complete)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(
            self._runner, self.host, self.port, backlog=4096, ssl_context=self.ssl
        ).start()
        self.port = self._runner.addresses[0][1]

    async def _close(self):
        for site in list(self._runner.sites):
            await site.stop()
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()

    def _names(self):
        return [self.models] if isinstance(self.models, str) else list(self.models)

    def _check_key(self, http):
        if self.api_key and http.headers.get("Authorization") != f"Bearer {self.api_key}":
            raise web.HTTPUnauthorized(text='{"error": "Unauthorized"}')

    async def _list_models(self, http):
        self._check_key(http)
        if self.models is None:
            raise web.HTTPNotFound
        facts = {"object": "model", "owned_by": self.owner, "max_model_len": self.max_model_len}
        cards = [{"id": name, "root": self.root or name, **facts} for name in self._names()]
        return web.json_response({"object": "list", "data": cards})

    async def _complete(self, http):
        self._check_key(http)
        body = await http.json()
        if self.models is not None and body.get("model") not in self._names():
            return _error(Status(404, message=f"The model `{body.get('model')}` does not exist."))
        if self.takes_trials and TRIAL_PROMPT in str(body):
            return web.json_response({"choices": [{"message": {"content": "OK"}}]})
        request = self._note(http, body)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            async with self._turn:
                started = time.monotonic()
                try:
                    return await self._respond(http, request)
                finally:
                    self.busy_seconds += time.monotonic() - started
        finally:
            self.in_flight -= 1

    def _note(self, http, body):
        api = "chat" if "chat" in http.path else "completions"
        prompt = body["messages"][-1]["content"] if api == "chat" else body["prompt"]
        if isinstance(prompt, list):
            prompt = "".join(part.get("text", "") for part in prompt)
        seed, model = body.get("seed"), body["model"]
        key = hash((model, prompt, seed))
        headers = dict(http.headers)
        request = Request(
            prompt, seed, model, body, headers, api, self.count, self._repeats[key], time.time()
        )
        self.count += 1
        self._repeats[key] += 1
        if self.record:
            self.requests.append(request)
        return request

    async def _respond(self, http, request):
        # As in vLLM, child i of n has seed + i. With no seed, i itself tells the children apart.
        n = request.body.get("n") or 1
        children = [request]
        if n > 1:
            children = [replace(request, seed=(request.seed or 0) + i) for i in range(n)]
            outcomes = await asyncio.gather(*map(self._outcome, children))
        else:
            outcomes = [await self._outcome(request)]
        for outcome in outcomes:
            if not isinstance(outcome, Answer):
                return await _fault(http, outcome)
        body, streamed = _completion(request, outcomes), self.streams and request.body.get("stream")
        if isinstance(paced := outcomes[0], Paced):
            if streamed and n == 1:
                response = await _pace(http, body, paced)
                self.answered += 1
                return response
            await asyncio.sleep(paced.seconds)
        self.answered += 1
        if streamed:
            return web.Response(body=b"".join(_events(body)), content_type="text/event-stream")
        return web.json_response(body)

    async def _outcome(self, request):
        try:
            outcome = self.script(request) if callable(self.script) else self.script
            if inspect.isawaitable(outcome):
                outcome = await outcome
            while isinstance(outcome, Delay):
                await asyncio.sleep(outcome.seconds)
                outcome = outcome.then
            if not isinstance(outcome, str | Answer | Status | Raw | Pieces | Hang | Drop):
                raise TypeError(f"The script returned {outcome!r}")
        except Exception as error:
            self._errors.append(error)
            return Status(400, message=f"The script raised {error!r}")
        return Answer(outcome) if isinstance(outcome, str) else outcome


def _completion(request, answers):
    chat = request.api == "chat"
    choices = [
        {"index": index, "finish_reason": answer.finish_reason, "logprobs": None}
        | (
            {
                "message": {
                    "role": "assistant",
                    "content": answer.text,
                    "reasoning": answer.reasoning,
                }
            }
            if chat
            else {"text": answer.text}
        )
        for index, answer in enumerate(answers)
    ]
    body = {
        "id": f"scripted-{request.number}",
        "object": "chat.completion" if chat else "text_completion",
        "created": int(request.time),
        "model": answers[0].model or request.model,
        "choices": choices,
    }
    usage = answers[0].usage
    if usage is True:
        usage = (
            count_tokens(request.prompt),
            sum(count_tokens(each.text) + count_tokens(each.reasoning) for each in answers),
        )
    if usage:
        body["usage"] = {
            "prompt_tokens": usage[0],
            "completion_tokens": usage[1],
            "total_tokens": sum(usage),
        }
    return body


def event(value):
    return b"data: %b\n\n" % json.dumps(value).encode()


def _events(body):
    head = {key: body[key] for key in ("id", "created", "model")}
    for choice in body["choices"]:
        said = {"delta": choice["message"]} if "message" in choice else {"text": choice["text"]}
        nothing = {"delta": {}} if "message" in choice else {"text": ""}
        for part, reason in ((said, None), (nothing, choice["finish_reason"])):
            part = {"index": choice["index"], "finish_reason": reason, **part}
            yield event({**head, "choices": [part]})
    if "usage" in body:
        yield event({**head, "choices": [], "usage": body["usage"]})
    yield b"data: [DONE]\n\n"


async def _pace(http, body, paced):
    events, began = _small_events(body, paced.characters), time.monotonic()
    texts = (paced.reasoning or "", paced.text or "")
    count, sent = sum(math.ceil(len(text) / paced.characters) for text in texts), 0
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    while (passed := time.monotonic() - began) < paced.seconds:
        due = int(count * passed / paced.seconds)
        await response.write(b"".join(islice(events, due - sent)))
        sent = due
        await asyncio.sleep(min(paced.write_seconds, began + paced.seconds - time.monotonic()))
    await response.write(b"".join(events))
    return response


def _small_events(body, characters):
    """All that surrounds an event's text is encoded once."""
    (choice,), chat = body["choices"], body["object"] == "chat.completion"
    head = {key: body[key] for key in ("id", "object", "created", "model")}
    head["object"] += ".chunk" if chat else ""

    def saying(field, text, reason=None):
        said = {"delta": {field: text}} if chat else {field: text}
        return event(
            {**head, "choices": [{"index": 0, **said, "logprobs": None, "finish_reason": reason}]}
        )

    fields = ("reasoning", "content") if chat else ("text",)
    for name in fields:
        text = choice.get("message", choice)[name] or ""
        before, after = saying(name, "<text>").split(b'"<text>"')
        for start in range(0, len(text), characters):
            yield before + json.dumps(text[start : start + characters]).encode() + after
    yield saying(fields[-1], "", choice["finish_reason"])
    yield from _events({**body, "choices": []})


def _error(status):
    error = {"message": status.message, "type": "Error", "param": None, "code": status.code}
    headers = {} if status.retry_after is None else {"Retry-After": str(status.retry_after)}
    return web.Response(
        text=json.dumps({"error": error}),
        status=status.code,
        headers=headers,
        content_type="application/json",
    )


async def _fault(http, fault):
    if isinstance(fault, Status):
        return _error(fault)
    if isinstance(fault, Raw):
        headers = {"Content-Type": "application/json", **fault.headers}
        return web.Response(body=fault.body, status=fault.status, headers=headers)
    if isinstance(fault, Pieces):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for piece in fault.pieces:
            await (response.write(piece) if isinstance(piece, bytes) else piece())
        return response
    if isinstance(fault, Drop):
        if fault.midway:
            http.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{"choices": [')
        http.transport.close()
    # Losing the connection cancels this handler.
    return await asyncio.Future()
