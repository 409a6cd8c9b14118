import json
import re
import tomllib

from evalmill.model.prompts import CHAT_TEMPLATE, DEFAULT_SYSTEM, stop_strings
from evalmill.model.wire import NEUTRAL_SAMPLING, request_body
from evalmill.settings import ModelSettings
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


def test_the_extra_body_example_leaves_only_openais_fields():
    settings = ModelSettings(name="m", **tomllib.loads(example("toml", "What is sent")))
    sent = request_body(settings, "p", 0)
    assert sent.keys() & NEUTRAL_SAMPLING.keys() == {"presence_penalty", "frequency_penalty"}


def test_the_library_example_runs(capsys):
    with ScriptedModel("Paris.", models="HuggingFaceTB/SmolLM2-360M-Instruct") as model:
        exec(example("python", "In the library").replace("http://localhost:8000/v1", model.url), {})
    assert capsys.readouterr().out == "Paris.\n"
