import gzip
import json

import pytest
from evalplus.provider.utility import EOS, extra_eos_for_direct_completion

from evalmill.errors import InputError
from evalmill.model.prompts import check_model_settings, first_prompt, stop_strings
from evalmill.settings import ModelSettings
from tests.support.needs import shared_file

BASE = ModelSettings(name="m", api="completions")


def test_the_chat_prompt_fences_the_problem():
    prompt = first_prompt(ModelSettings(name="m"), "\n\ndef f():\n    'Doc.'\n", "f")
    assert prompt.endswith("\n```python\ndef f():\n    'Doc.'\n```")


def test_a_base_model_gets_the_problem_alone():
    assert first_prompt(BASE, "def f():\n    'Doc.'\n", "f") == "def f():\n    'Doc.'"


def test_braces_in_a_template_or_a_problem_stay_text():
    template = 'Write {entry_point}, as in {"a": {x}} or f"{0}{}{prompt.__class__}" {\n{prompt}'
    settings = ModelSettings(name="m", prompt=template)
    check_model_settings(settings)
    assert first_prompt(settings, r"{entry_point} \1", "f") == (
        'Write f, as in {"a": {x}} or f"{0}{}{prompt.__class__}" {\n{entry_point} \\1'
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prompt": "Solve it."}, "must contain {prompt}"),
        ({"prompt": ""}, "must contain {prompt}"),
        ({"prompt": "{promt}"}, "Did you mean {prompt}?"),
        ({"prompt": "{{prompt}}"}, "Did you mean {prompt}?"),
        ({"prompt": "{{ prompt }}"}, "Did you mean {prompt}?"),
        ({"prompt": "{prompt} {entry-point}"}, "Did you mean {entry_point}?"),
        ({"api": "completions", "system": "Hello."}, "no `system`"),
        ({"stop": ("a", "")}, "empty string"),
        ({"extra_body": {"n": 4}}, "set `samples`"),
        ({"extra_body": {"stream": True}}, "cannot set `stream`"),
        ({"extra_body": {"seed": 1}}, "cannot set `seed`"),
    ],
)
def test_bad_settings_are_refused_up_front(settings, message):
    with pytest.raises(InputError) as raised:
        check_model_settings(ModelSettings(name="m", **settings))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("prompt", "inside"),
    [
        ("def f():", True),
        ("def f(\n    a,\n):\n    '''Doc\nat the margin.\n'''", True),
        ('def g(): ...\n\n"""Write f."""', False),
        ('"""\nWrite f, as in\ndef f(x):\n"""', False),
        ("# Write f.", False),
    ],
)
def test_a_new_def_stops_only_a_function_that_the_prompt_began(prompt, inside):
    assert ("\ndef " in stop_strings(BASE, prompt)) is inside


@pytest.mark.parametrize(("name", "dataset"), [("HumanEval", "humaneval"), ("Mbpp", "mbpp")])
def test_every_problem_is_stopped_where_evalplus_stops_it(name, dataset):
    expected = {*EOS, *extra_eos_for_direct_completion(dataset)}
    # One that begins with another stop string can never be the first to match.
    expected -= {each for each in expected if each.startswith(tuple(expected - {each}))}
    with gzip.open(shared_file(f"data/{name}Plus.jsonl.gz")) as lines:
        prompts = [first_prompt(BASE, json.loads(line)["prompt"], "") for line in lines]
    assert {frozenset(stop_strings(BASE, each)) for each in prompts} == {frozenset(expected)}
