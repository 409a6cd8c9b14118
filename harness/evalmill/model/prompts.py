"""What a model is asked first, and where a base model is stopped.

Results depend on these words, so a change to them is a change to every default score.
"""

import json

from evalmill.errors import InputError
from evalmill.model.templates import check_template, fill_template
from evalmill.settings import ModelSettings
from evalmill.wording import did_you_mean, quote

DEFAULT_SYSTEM = "You are a capable programming assistant."


def instruction(language: str) -> str:
    return (
        f"Solve the problem below in {language}. Reply with one Markdown code block "
        "that holds the whole program, imports included."
    )


INSTRUCTION = instruction("Python")
CHAT_TEMPLATE = INSTRUCTION + "\n```python\n{prompt}\n```"
COMPLETIONS_TEMPLATE = "{prompt}"

# The likeliest come first, because only the first few reach the server and save it work.
_AFTER_A_BODY = (
    "\ndef ",
    "\nif __name__",
    "\nprint(",
    "\nassert ",
    "\nclass ",
    "\nimport ",
    "\nfrom ",
)
_AFTER_A_PROGRAM = ('\n"""', "\nassert", "\nif __name__", "\nprint(", "\ndef main(")
END_TOKENS = ("<|endoftext|>", "<|endofmask|>", "</s>")

# The fields that evalmill sends by itself, the least missed first. `false` leaves one out.
OWN_FIELDS = (
    *("top_k", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty", "plugins"),
    *("stream_options", "stream", "stop", "seed", "top_p", "temperature"),
    *("max_tokens", "max_completion_tokens"),
)
# Request fields that `extra_body` may not set, each with what to do instead.
_ONE_REPLY = "Each request asks for one reply: set `samples` instead."
_STREAMED = 'Replies are streamed, unless omit = ["stream"].'
RESERVED_FIELDS = {
    "model": "Set `name` instead.",
    "messages": "Set `system` and `prompt` instead.",
    "prompt": "Set the model's own `prompt` instead.",
    "temperature": "Set the model's own `temperature` instead.",
    "top_p": "Set the model's own `top_p` instead.",
    "max_tokens": "Set the model's own `max_tokens` instead.",
    "max_completion_tokens": "Set `max_tokens` instead.",
    "n_predict": "Set `max_tokens` instead.",
    "stop": "Set the model's own `stop` instead.",
    "seed": "Each attempt has its own seed, which comes from the sweep's `seed`.",
    "n": _ONE_REPLY,
    "best_of": _ONE_REPLY,
    "stream": _STREAMED,
    "stream_options": _STREAMED,
    "echo": "A reply holds only the model's own text.",
}


def first_prompt(settings: ModelSettings, problem_prompt: str, entry_point: str) -> str:
    template = settings.prompt
    if template is None:
        template = CHAT_TEMPLATE if settings.api == "chat" else COMPLETIONS_TEMPLATE
    # A trailing newline would split the newline-and-indent token that a base model expects next.
    return fill_template(template, {"prompt": problem_prompt.strip(), "entry_point": entry_point})


def stop_strings(settings: ModelSettings, prompt: str) -> tuple[str, ...]:
    """The user's, if set. Otherwise none for chat, and the end of the code for completions."""
    if settings.stop is not None:
        return settings.stop
    if settings.api == "chat":
        return ()
    return (_AFTER_A_BODY if _ends_in_a_function(prompt) else _AFTER_A_PROGRAM) + END_TOKENS


def _ends_in_a_function(prompt: str) -> bool:
    """If not, the model has yet to write its `def` and imports, and must not be stopped at them."""
    lines = prompt.rstrip().split("\n")
    defined = False
    in_string = False
    for line in lines:
        if not in_string and line[:1] not in ("", " ", "\t", "\r", ")", "#"):
            defined = line.startswith(("def ", "async def ", "class "))
        in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return defined


def check_model_settings(settings: ModelSettings) -> None:
    if settings.prompt is not None:
        check_template(
            settings.prompt,
            what="The model's `prompt`",
            names=("prompt", "entry_point"),
            required=("prompt",),
        )
    if settings.system and settings.api == "completions":
        raise InputError(
            'The completions API has no `system` message. Put it in `prompt`, or set api = "chat".'
        )
    if settings.stop is not None and "" in settings.stop:
        raise InputError("`stop` has an empty string, which would cut every reply to nothing.")
    for field, value in settings.extra_body.items():
        if field in RESERVED_FIELDS and not (value is False and field in OWN_FIELDS):
            raise InputError(f"`extra_body` cannot set `{field}`. {RESERVED_FIELDS[field]}")
    # `n` is never sent, which is as good as left out.
    sent = (*OWN_FIELDS, "system", "n", *settings.extra_body)
    for field in settings.omit:
        if field not in sent:
            raise InputError(
                f"`omit` has {quote(field)}, which is no field that can be left out."
                f"{did_you_mean(field, sent) or ' Those are ' + ', '.join(OWN_FIELDS) + '.'}"
            )
    try:
        json.dumps(settings.extra_body, allow_nan=False)
    except ValueError:
        raise InputError("`extra_body` has nan or inf, which JSON cannot hold.") from None
