"""The contract with a real Ollama, and a real model."""

import asyncio
import json

import pytest

from evalmill.errors import ContextOverflow, InputError
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, ServerRef
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.served import meet
from tests.support.cluster import evalmill
from tests.support.needs import need_program
from tests.support.real_ollama import MODEL, real_ollama

pytestmark = pytest.mark.slow

CONTEXT = 256


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with real_ollama(tmp_path_factory.mktemp("ollama"), context=CONTEXT) as url:
        yield url


def terms_for(url, settings):
    [(_, agreement)] = meet(Endpoint("ollama", (url,)), ServerRef(), [(settings, None)])
    return agreement.terms


def ask(url, prompt, seed=0, **given):
    settings = ModelSettings(**{"name": MODEL, "temperature": 0, "max_tokens": 30, **given})

    async def once(terms):
        async with ModelServer(url) as server:
            return await server.ask(settings, prompt, seed, terms)

    return asyncio.run(once(terms_for(url, settings)))


def test_it_is_recognised_and_shows_its_weights(url):
    terms = terms_for(url, ModelSettings(name=MODEL))
    assert (terms.dialect, terms.listed, len(terms.weights[0])) == ("ollama", True, 64)
    with pytest.raises(InputError, match="does not serve"):
        terms_for(url, ModelSettings(name="other"))


def test_the_model_answers_and_its_tokens_are_counted(url):
    reply = ask(url, "What is the capital of France?", max_tokens=100)
    assert ("Paris" in reply.text, reply.finish_reason) == (True, "stop")
    cut = ask(url, "Tell a long story.", max_tokens=3)
    assert (cut.truncated, cut.completion_tokens) == (True, 3)


def test_the_seed_decides_a_sample(url):
    hot = {"temperature": 1.5, "top_p": 1, "max_tokens": 8}
    first, other, again = (ask(url, "Name things.", seed, **hot).text for seed in (1, 2, 1))
    assert first == again != other


def test_a_prompt_that_it_cut_in_silence_is_an_overflow(url):
    with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
        ask(url, "Count the words: " + "some word " * CONTEXT)


def test_a_sweep_needs_only_a_name_and_a_url(url, tmp_path):
    need_program("bwrap")
    toml = tmp_path / "sweep.toml"
    model = f'name = "{MODEL}"\nurl = "{url}"\nmax_tokens = 60'
    toml.write_text(f'benchmark = "starter"\nlimit = 2\n[model]\n{model}')
    done = evalmill("run", toml, "--sandbox", "local", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (cell,) = json.loads(done.stdout)["cells"]
    assert (
        cell["runs"]["done"],
        cell["settings"]["dialect"],
        cell["settings"]["sent"]["stream"],
    ) == (2, "ollama", True)
    assert "Modelfile" in done.stderr
