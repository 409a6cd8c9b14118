from dataclasses import replace

import pytest

from evalmill.benchmarks import Problem, load_benchmark
from evalmill.model.asking import prompt_for, settings_for
from evalmill.model.prompts import DEFAULT_SYSTEM, first_prompt
from evalmill.model.replies import Gathered
from evalmill.model.requests import request_body
from evalmill.settings import ModelSettings, Terms

CHAT, BASE = ModelSettings(name="m"), ModelSettings(name="m", api="completions")
SCRIPT = Problem("IO/0", " Add {a} and {prompt}.\n", "", "", "[]", "[]", kind="stdio")
ASKING = {"system": "S", "chat": "Q {x}:{prompt}A", "completions": "<{prompt}>\n", "stop": ["###"]}
ASKED = replace(SCRIPT, asking=ASKING)


def sent(settings, problem):
    return request_body(settings_for(settings, problem), Terms(), prompt_for(settings, problem), 0)


def test_a_benchmarks_own_words_are_sent_exactly():
    chat, base = sent(CHAT, ASKED), sent(BASE, ASKED)
    assert [each["content"] for each in chat["messages"]] == [
        "S",
        "Q {x}: Add {a} and {prompt}.\nA",
    ]
    assert "stop" not in chat
    assert (base["prompt"], base["stop"]) == ("< Add {a} and {prompt}.\n>\n", ["###"])


def test_what_the_sweep_sets_wins_key_by_key():
    own = sent(ModelSettings(name="m", prompt="Do: {prompt}"), ASKED)["messages"]
    assert [each["content"] for each in own] == ["S", "Do: Add {a} and {prompt}."]
    assert len(sent(ModelSettings(name="m", system=""), ASKED)["messages"]) == 1
    assert "stop" not in sent(ModelSettings(name="m", api="completions", stop=()), ASKED)


@pytest.mark.parametrize("settings", [CHAT, BASE])
def test_a_problem_of_the_first_release_is_asked_as_it_was(settings):
    problem = load_benchmark("starter").problems[0]
    before = first_prompt(settings, problem.prompt, problem.entry_point)
    assert sent(settings, problem) == request_body(settings, Terms(), before, 0)


def test_prose_is_not_fenced_as_code_and_says_how_it_is_tested():
    system, user = (each["content"] for each in sent(CHAT, SCRIPT)["messages"])
    assert system == DEFAULT_SYSTEM
    assert "```" not in user
    assert "standard input" in user
    function = replace(SCRIPT, kind="suite", entry_point="add_up", options={"prose": True})
    assert "`add_up`" in prompt_for(CHAT, function)
    assert "`add_up`" not in prompt_for(CHAT, replace(function, prompt="Write add_up."))


def test_a_base_models_script_is_not_cut_where_a_function_would_end():
    script = "\ndef main():\n    return 1\nif __name__ == '__main__':\n    main()\nprint(2)"
    body = {"choices": [{"text": f'{script}\n"""\nThe next problem.'}]}
    prompt = prompt_for(BASE, SCRIPT)
    assert prompt.startswith('"""\nAdd')
    (gathered := Gathered("completions")).add_whole(body)
    assert gathered.reply(settings_for(BASE, SCRIPT), prompt).text == script
