import json
import re
import tomllib

from evalmill.model.dialects import DIALECTS, NEUTRAL_SAMPLING
from evalmill.model.prompts import CHAT_TEMPLATE, DEFAULT_SYSTEM, stop_strings
from evalmill.model.requests import request_body
from evalmill.settings import ModelSettings, Terms
from tests.support.needs import ROOT
from tests.support.scripted_model import ScriptedModel

PAGE = (ROOT / "docs" / "models.md").read_text()


def example(language, heading):
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_prompts_and_sampling_values_shown_are_those_sent():
    assert f"`{DEFAULT_SYSTEM}`" in PAGE
    assert f"\n{CHAT_TEMPLATE}\n" in PAGE
    for name, value in NEUTRAL_SAMPLING.items():
        assert f"`{name} = {value:g}`" in PAGE


def test_the_stop_strings_shown_are_those_used():
    rows = re.findall(r'^\| [^|]+ \| (`".*"`) \|$', PAGE, re.MULTILINE)
    body, program, always = (
        json.loads(f"[{row}]".replace("`", "").replace("\\|", "|")) for row in rows
    )
    base = ModelSettings(name="m", api="completions")
    assert list(stop_strings(base, "def f():")) == body + always
    assert list(stop_strings(base, '"""Write f."""')) == program + always


def test_the_example_changes_one_field_and_leaves_out_two():
    settings = ModelSettings(name="m", **tomllib.loads(example("toml", "What is sent")))
    sent = request_body(settings, Terms("vllm"), "p", 0)
    usual = request_body(ModelSettings(name="m"), Terms("vllm"), "p", 0)
    assert (usual.keys() - sent.keys(), sent["top_k"]) == ({"seed", "min_p"}, 20)


def test_every_dialect_is_shown():
    assert set(re.findall(r"^\| `([a-z.]+)` \|", PAGE, re.MULTILINE)) >= DIALECTS.keys()


def test_the_library_example_runs(capsys):
    with ScriptedModel("Paris.", models="HuggingFaceTB/SmolLM2-360M-Instruct") as model:
        exec(example("python", "In the library").replace("http://localhost:8000/v1", model.url), {})
    assert capsys.readouterr().out == "Paris.\n"
