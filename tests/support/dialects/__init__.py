"""Scripted twins of the servers that speak the OpenAI API, built apart from evalmill's client.

    with Tgi(answer="def f(): ...", context=512) as server:
        server.fail_next("overloaded", times=2)
        ...  # server.url, server.model, server.key

Each refuses what the real one refuses, in its words, and honours `stream`. A token is four
characters, and a chat's prompt is the sum of its messages.

To read:
    url, model, key   What a user would give. `key` is None where the server takes none.
    dialect           The provider, which variants share.
    hosted_url        The real address, or None for a server that users run.
    requests          The body of every request to generate, refused or not.
    applied           The sampling that the real server would have used for the last request, with
                      the keys of `NEUTRAL`. None if that request was refused.
    faults            The kinds that `fail_next` takes.
    completes         Whether it serves /completions.
    reasoning         What becomes of `thinking`: the name of its field, "inline", "hidden" (only
                      counted), or None for a model that does not think.

To set, in the constructor or later:
    answer            Text, or a function from the request's body to text.
    thinking          Text that comes before the answer and counts against the limit.
    context           In tokens.
    weights           Changes whatever the server shows of its weights, if anything.
    retry_after       Seconds, for the refusals that name a wait.

`fail_next(kind, times=1)` spoils the next valid requests, and `recover()` ends that. The kinds are
"rate_limit", "overloaded", "quota" (lasting), "withheld" (filtered) and "mid_stream" (it fails
after half of the reply).

`SERVERS` holds every class.
"""

from tests.support.dialects.anthropic import Anthropic, AnthropicWithoutSampling
from tests.support.dialects.azure import AzureDeployment, AzureReasoning, AzureV1
from tests.support.dialects.exchange import NEUTRAL
from tests.support.dialects.gemini import Gemini
from tests.support.dialects.llama_cpp import LlamaCpp
from tests.support.dialects.ollama import Ollama
from tests.support.dialects.openai import OpenAI, OpenAIReasoning
from tests.support.dialects.openrouter import OpenRouter
from tests.support.dialects.sglang import Sglang
from tests.support.dialects.tgi import Tgi
from tests.support.dialects.together import Together
from tests.support.dialects.vllm import OldVllm, Vllm

SERVERS = (
    Vllm,
    OldVllm,
    Sglang,
    Tgi,
    Ollama,
    LlamaCpp,
    OpenAI,
    OpenAIReasoning,
    AzureDeployment,
    AzureV1,
    AzureReasoning,
    Anthropic,
    AnthropicWithoutSampling,
    Gemini,
    Together,
    OpenRouter,
)

__all__ = [
    "NEUTRAL",
    "SERVERS",
    "Anthropic",
    "AnthropicWithoutSampling",
    "AzureDeployment",
    "AzureReasoning",
    "AzureV1",
    "Gemini",
    "LlamaCpp",
    "OldVllm",
    "Ollama",
    "OpenAI",
    "OpenAIReasoning",
    "OpenRouter",
    "Sglang",
    "Tgi",
    "Together",
    "Vllm",
]
