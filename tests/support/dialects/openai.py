from aiohttp import web

from tests.support.dialects.exchange import Refusal
from tests.support.dialects.server import Server
from tests.support.dialects.shapes import CREATED, reasoning_details

_FIELDS = frozenset(
    [
        "model",
        "messages",
        "temperature",
        "top_p",
        "max_tokens",
        "max_completion_tokens",
        "seed",
        "stop",
        "n",
        "stream",
        "stream_options",
        "presence_penalty",
        "frequency_penalty",
        "logit_bias",
        "logprobs",
        "top_logprobs",
        "user",
        "response_format",
        "tools",
        "tool_choice",
        "store",
        "metadata",
        "service_tier",
    ]
)
_OVERFLOW = {"param": "messages", "code": "context_length_exceeded"}


class OpenAI(Server):
    """An ordinary model, from OpenAI's SDK 3.76, users' reports and memory of such reports."""

    dialect = "openai"
    hosted_url = "https://api.openai.com/v1"
    model = "gpt-4o-mini"
    dated = "gpt-4o-mini-2024-07-18"
    fingerprint = "fp_0a1b2c3d4e"
    completes = False
    withholds = True
    most_output = 16384
    fields = _FIELDS
    bad_key = Refusal(401, "Incorrect API key provided: ****.", code="invalid_api_key")
    breakdown = Refusal(
        500,
        "The server had an error while processing your request. Sorry about that!",
        type="server_error",
    )

    def routes(self):
        return [*super().routes(), web.post(f"{self.base}/completions", self.serve)]

    def listing(self, http):
        owners = {"whisper-1": "openai-internal", self.model: "system", self.dated: "system"}
        cards = [
            {"id": name, "object": "model", "created": CREATED, "owned_by": owner}
            for name, owner in owners.items()
        ]
        return {"object": "list", "data": cards}

    def refusals(self):
        return {
            "rate_limit": Refusal(
                429,
                f"Rate limit reached for {self.model} in organization org-1 on requests per min "
                f"(RPM): Limit 3, Used 3, Requested 1. Please try again in {self.retry_after}s. "
                "You can increase your rate limit by adding a payment method to your account at "
                "https://platform.openai.com/account/billing.",
                waits=True,
                type="requests",
                code="rate_limit_exceeded",
            ),
            "overloaded": Refusal(
                503,
                "The engine is currently overloaded, please try again later.",
                type="server_error",
            ),
            "quota": Refusal(
                429,
                "You exceeded your current quota, please check your plan and billing details.",
                type="insufficient_quota",
                code="insufficient_quota",
            ),
        }

    def check(self, ask):
        self.check_model(ask)
        if not ask.chat:
            raise Refusal(
                404,
                "This is a chat model and not supported in the v1/completions endpoint. "
                "Did you mean to use v1/chat/completions?",
                param="model",
            )
        if unknown := sorted(ask.body.keys() - self.fields):
            raise self.unknown(unknown)
        if ask.get("stream_options") and not ask.stream:
            raise Refusal(
                400,
                "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
                param="stream_options",
            )
        if len(ask.stop) > 4:
            raise Refusal(
                400,
                "Invalid 'stop': array too long. Expected an array with maximum length 4, but "
                f"got an array with length {len(ask.stop)} instead.",
                param="stop",
                code="array_above_max_length",
            )
        for name, most in (("temperature", 2), ("top_p", 1)):
            if ask.get(name, 0) > most:
                raise Refusal(
                    400,
                    f"Invalid '{name}': decimal above maximum value. Expected a value <= {most}, "
                    f"but got {ask.get(name)} instead.",
                    param=name,
                    code="decimal_above_max_value",
                )
        if (ask.limit or 0) > self.most_output:
            raise Refusal(
                400,
                f"max_tokens is too large: {ask.limit}. This model supports at most "
                f"{self.most_output} completion tokens, whereas you provided {ask.limit}.",
                param="max_tokens",
                code="invalid_value",
            )

    def check_model(self, ask):
        if (name := ask.get("model")) not in (self.model, self.dated):
            missing = f"The model `{name}` does not exist or you do not have access to it."
            raise Refusal(404, missing, code="model_not_found")

    def unknown(self, names):
        noun = "argument" if len(names) == 1 else "arguments"
        return Refusal(400, f"Unrecognized request {noun} supplied: {', '.join(names)}")

    def room(self, ask):
        opening = f"This model's maximum context length is {self.context} tokens. However,"
        if ask.prompt_tokens >= self.context:
            raise Refusal(
                400,
                f"{opening} your messages resulted in {ask.prompt_tokens} tokens. "
                "Please reduce the length of the messages.",
                **_OVERFLOW,
            )
        if ask.total > self.context:
            raise Refusal(
                400,
                f"{opening} you requested {ask.total} tokens ({ask.prompt_tokens} in the "
                f"messages, {ask.limit} in the completion). Please reduce the length of the "
                "messages or completion.",
                **_OVERFLOW,
            )
        return self.context - ask.prompt_tokens

    def named(self, ask):
        return self.dated

    def usage(self, ask, reply):
        return super().usage(ask, reply) | reasoning_details(reply)

    def chunks(self, ask, delta, **fields):
        for chunk in super().chunks(ask, delta, **fields):
            yield chunk | ({"usage": None} if ask.wants_usage else {})


class OpenAIReasoning(OpenAI):
    """A reasoning model, from users' reports. Its context bounds the input alone."""

    model = "gpt-5-mini"
    dated = "gpt-5-mini-2025-08-07"
    reasoning = "hidden"
    fingerprint = None
    most_output = 128000
    fields = _FIELDS | {"reasoning_effort", "verbosity"}

    def check(self, ask):
        super().check(ask)
        if "max_tokens" in ask.body:
            raise _unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
        if (value := ask.get("temperature", 1)) != 1:
            raise Refusal(
                400,
                f"Unsupported value: 'temperature' does not support {value} with this model. "
                "Only the default (1) value is supported.",
                param="temperature",
                code="unsupported_value",
            )
        for name in ("top_p", "presence_penalty", "frequency_penalty", "stop"):
            if ask.get(name) is not None:
                raise _unsupported(name)

    def unknown(self, names):
        name = names[0]
        return Refusal(400, f"Unknown parameter: '{name}'.", param=name, code="unknown_parameter")

    def room(self, ask):
        if ask.prompt_tokens > self.context:
            raise Refusal(
                400,
                f"Input tokens exceed the configured limit of {self.context} tokens. Your "
                f"messages resulted in {ask.prompt_tokens} tokens. Please reduce the length of "
                "the messages.",
                **_OVERFLOW,
            )
        # Reported most often for a limit of one token. Where it begins is a guess.
        if ask.limit is not None and ask.limit < 4:
            raise Refusal(
                400,
                "Could not finish the message because max_tokens or model output limit was "
                "reached. Please try again with higher max_tokens.",
            )
        return self.most_output


def _unsupported(name, advice=""):
    message = f"Unsupported parameter: '{name}' is not supported with this model.{advice}"
    return Refusal(400, message, param=name, code="unsupported_parameter")
