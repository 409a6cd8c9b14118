import copy
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalmill.errors import InputError
from evalmill.settings import ServerRef
from evalmill_scheduler.spec import Submission, resolve
from tests.support.sweep_text import TOP, benchmark_text, helper, model, sweep_of

SECRET = "sk-hunter2"
MODEL = model()
A_MODEL = model(table="[[model]]")
ESCALATE = '[harness]\nrepair = { name = "escalate", model = "big" }\n'
PRICED = model(more="prices = { prompt = 1, completion = 1 }")


def refusal(text, **uploads):
    with pytest.raises(InputError) as caught:
        sweep_of(text, **uploads)
    return str(caught.value)


def on_top(line):
    return f"{TOP}{line}\n{MODEL}"


def below(lines):
    return TOP + model(more=lines)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (on_top("sample = 2"), 'unknown key "sample" in the sweep. Did you mean "samples"?'),
        (below("temprature = 1"), '"temprature" in [model]. Did you mean "temperature"?'),
        (below("samples = 2"), "in [model]. It belongs at the top of the file"),
        (below("max_attempts = 2"), "It belongs in [harness]."),
        (on_top("temprature = 1"), 'Did you mean "temperature", which belongs in [model]?'),
        (below("[harness]\ntokens = 5"), "It belongs in [harness.budget]."),
        (below("[harness.budget]\ntoken = 5"), 'in budget in [harness]. Did you mean "tokens"?'),
        (below("top_k = 5"), "extra_body = { top_k = ... }"),
        (below("base_url = 'x'"), 'Did you mean "url"?'),
        (below("[grading]\nzzz = 1"), "The keys here are as_is, with_prompt"),
        (TOP + model(table="[[models]]"), 'Did you mean "model"?'),
        ('benchmrk = "starter"\n' + MODEL, 'Did you mean "benchmark"?'),
        (MODEL, 'the sweep has no benchmark. Add benchmark = "starter"'),
        (TOP, "the sweep has no model"),
        (TOP + "[model]\nurl = 'http://a'", "[model] has no name"),
        (TOP + "[model]\ntemperature = [0, 1]", "[model] has no name"),
        (TOP + "[model]\nname = 'm'", "does not say where the model is served"),
        (TOP + "model = 'm'", "model must be a table"),
        (on_top("samples = true"), "samples must be a whole number, not true."),
        (on_top('samples = "3"'), 'not the text "3". Write it without quotes.'),
        (on_top("samples = 3.0"), "must be a whole number, not 3.0."),
        (on_top("samples = 0"), "samples must be at least 1, not 0."),
        (on_top("seed = [1, 2]"), "top_p and max_tokens, make an axis"),
        (on_top(f"seed = {2**63}"), "seed is too large"),
        (on_top("name = 2026-01-31"), 'Put it in quotes: "2026-01-31"'),
        (on_top('name = "a\\nb"'), "name must be one line"),
        (below("temperature = nan"), "temperature in [model] must be a finite number"),
        (below("temperature = [0.2, true]"), "temperature in [model] must be a number, not true"),
        (below("temperature = []"), "has 0 values"),
        (below("temperature = [[1]]"), "a list inside its list"),
        (below("temperature = [1, 1.0]"), "has 1.0 twice"),
        (below("top_p = [0.5, 2]"), "top_p in [model] must be at most 1, not 2"),
        (below("revision = ['a', 'b']"), "give one value, or repeat [[model]]"),
        (below("stop = 'END'"), 'Write ["END"].'),
        (below("api = 'chats'"), 'must be "chat" or "completions"'),
        (below("prompt = 'Solve {promt}'"), "[model]: "),
        (below("agent = 'os:system'"), "[model]: There is no agent named 'os:system'"),
        (below("[grading]\nfresh = 1"), "fresh in [grading] must be true or false, not 1"),
        (below("[harness]\nvalidators = ['syntax', 3]"), "validators (item 2) in [harness] must"),
        (below("[harness]\nlabel = ['feedback']"), "or repeat [[harness]]"),
        (below("[harness]\nrepair = 'feedbak'"), "Did you mean 'feedback'?"),
        (below("endpoint = 'gpu'"), "both url and endpoint"),
        (TOP + model(url="localhost:8000"), "is not an http:// or https:// address"),
        (TOP + model(url="http://a:99999"), "is not an http:// or https:// address"),
        (TOP + model(url="http://a/v1/chat/completions"), "Remove /chat/completions"),
        ('benchmark = "humanevl+"\n' + MODEL, 'Did you mean "humaneval+"?'),
        ("benchmark = []\n" + MODEL, "benchmark is empty"),
        ('benchmark = ["starter", "starter"]\n' + MODEL, 'benchmark has "starter" twice'),
        (on_top("limit = 1\nproblems = ['Starter/0']"), "both limit and problems"),
        (on_top("problems = ['starter_1']"), 'Did you mean "Starter/1"?'),
        (on_top("problems = ['Starter/99']"), 'starter goes from "Starter/0" to'),
        (on_top("problems = [0]"), "problems (item 1) must be text in quotes, not 0"),
        (TOP + A_MODEL + A_MODEL, '[[model]] 1 and [[model]] 2 are both called "m"'),
        (TOP + A_MODEL + A_MODEL + "label = 'n'", "[[model]] 1 and [[model]] 2 make the same cell"),
        (
            below("[[harness]]\nmax_attempts = [2, 3]\n[[harness]]\nlabel = 'b'"),
            "[[harness]] 1 and [[harness]] 2 make the same cell",
        ),
        (below(helper("m")), '[model] and [[helper]] 1 are both called "m"'),
        (below(model(table="[[helper]]")), "[[helper]] 1 has no label"),
        (below(helper("big", "top_p = [1]")), "A helper has no axes"),
        (below(helper("bigg") + ESCALATE), 'none has that label. Did you mean "bigg"?'),
        (below("label = 'big'\ntop_p = [0.5, 1]\n" + ESCALATE), "several values of top_p"),
        (below(helper("big", "api = 'completions'") + ESCALATE), "Give both the same api"),
        (below("[budget]\ndollars = 1"), "dollars in [budget] needs every model's prices"),
        (
            TOP + PRICED + helper("big") + ESCALATE + "budget = { dollars = 1 }",
            "budget.dollars in [harness] needs every model's prices, and [[helper]] 1 has none",
        ),
        (on_top("limit = 1\nsamples = 10_000_001"), "10,000,001 runs"),
        (
            below("\n".join(f"{k} = {list(range(1, 501))}" for k in ("temperature", "max_tokens"))),
            "the grid has 250,000 cells",
        ),
        (below(f"extra_body = {{ a = {'[' * 40}{']' * 40} }}"), "more than 32 levels"),
        (below(f"system = '{'x' * 2**18}'"), "larger than 256 KiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_placed_and_its_fix_given(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        below(f"api_key = '{SECRET}'"),
        below(f"key = '{SECRET}'"),
        below(f"api_key_env = '{SECRET}'"),
        below(f"extra_body = {{ headers = {{ Authorization = 'Bearer {SECRET}' }} }}"),
        on_top(f"OPENAI_API_KEY = '{SECRET}'"),
        TOP + model(url=f"http://me:{SECRET}@host/v1"),
        TOP + model(url=f"http://me:1/{SECRET}@host/v1"),
        TOP + model(url=f"http://host/v1?key={SECRET}"),
    ],
)
def test_a_secret_is_refused_and_not_repeated(text):
    message = refusal(text)
    assert 'api_key_env = "MY_API_KEY"' in message
    assert SECRET not in message


def test_a_key_is_read_only_on_request(monkeypatch):
    monkeypatch.delenv("SPEC_KEY", raising=False)
    server = sweep_of(below("api_key_env = 'SPEC_KEY'")).cells[0].servers[""]
    with pytest.raises(InputError, match="SPEC_KEY, which is not set"):
        server.read_key()
    monkeypatch.setenv("SPEC_KEY", f"{SECRET}\n")
    assert server.read_key() == SECRET
    assert ServerRef(url="http://a").read_key() is None


def test_a_path_is_never_opened(tmp_path):
    path = tmp_path / "mine.jsonl"
    path.write_text(benchmark_text("Mine", 1))
    assert "unknown benchmark" in refusal(f"benchmark = '{path}'\n{MODEL}")


@pytest.mark.parametrize(
    ("name", "words"), [("starter", "an installed benchmark's name"), ("spare", "does not use")]
)
def test_an_upload_that_would_be_ignored_is_refused(name, words):
    assert words in refusal(TOP + MODEL, **{name: benchmark_text("Mine", 1)})


def test_a_benchmark_with_none_of_the_problems_is_refused():
    text = f"benchmark = ['starter', 'mine']\nproblems = ['Starter/0']\n{MODEL}"
    assert "names nothing in mine" in refusal(text, mine=benchmark_text("Mine", 1))


def test_labels_that_collide_only_in_the_grid_are_refused():
    first = model("a", table="[[model]]", more="top_p = [0.5, 1]")
    assert "both be called" in refusal(TOP + first + model("a top_p=1", table="[[model]]"))


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


FULL = tomllib.loads(
    f"{TOP}name = 'n'\nsamples = 2\nproblems = ['Starter/0']\n{PRICED}top_p = [0.5, 1]\n"
    + "stop = ['x']\nextra_body = { a = 1 }\n"
    + helper("big")
    + ESCALATE
    + "max_attempts = [1, 2]\nvalidators = ['syntax', { name = 'base-tests' }]\n"
    + "budget = { tokens = 1 }\n[budget]\nseconds = 1\n[grading]\nfresh = true"
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "model", "str", "\ud800"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.mark.slow
@settings(max_examples=600)
@given(st.sampled_from(range(len(list(slots(FULL))))), ANY_JSON)
def test_any_value_anywhere_gives_a_sweep_or_an_input_error(position, value):
    sweep = copy.deepcopy(FULL)
    node, key = list(slots(sweep))[position]
    node[key] = value
    try:
        assert resolve(Submission(sweep=sweep)).runs > 0
    except InputError as error:
        assert "is wrong:" not in str(error), "pydantic's own words reached the user"


@pytest.mark.parametrize(
    "line",
    [
        'repair = { name = "trace", repair = "conversation" }',
        'repair = "reflection"',
        'validators = ["own-tests"]',
        'validators = [{ name = "judge", rubric = "Right?" }]',
        'candidates = 2\nselect = "own-tests"',
        'candidates = 2\nselect = "judge"',
    ],
)
def test_a_part_that_needs_a_chat_refuses_a_base_model_before_any_run(line):
    assert sweep_of(below(f"[harness]\n{line}")).cells
    assert "A base model cannot" in refusal(below(f"api = 'completions'\n[harness]\n{line}"))
