import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from evalmill import InputError
from evalmill.validators import json_schema

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


class Model(BaseModel):
    n: int


@pytest.mark.parametrize(
    "reply",
    [
        '{"n": 1}',
        '\ufeff{"n": 1}\r\n',
        '```json\n{"n": 1}\n```',
        '```{"n": 1}```',
        '```json\n{"n": 1}',
        'Sure, it\'s {"n": 1}. Hope that helps :-]',
        'For {name} in [0, 1), see [1]: {"n": 1}',
        f'The schema:\n{json.dumps(SCHEMA)}\nThe answer:\n{{"n": 1}}',
        '{"n": 2}\nNo, wait:\n{"n": 1}',
        '```json\n{"n": 1}\n```\nAnother might be {"n": 2}.',
        '<think>{"n": 2}</think>{"n": 1}',
        '```json\n{"n": \n```\nOops:\n```json\n{"n": 1}\n```',
    ],
)
async def test_fences_and_chatter_are_tolerated(reply):
    assert (await json_schema(SCHEMA)(reply)).passed
    assert json_schema(SCHEMA).parse(reply) == {"n": 1}
    assert json_schema(Model).parse(reply) == Model(n=1)


@pytest.mark.parametrize("schema", [SCHEMA, Model])
@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        ("", "invalid_json", "no JSON"),
        ("I cannot.", "invalid_json", "no JSON"),
        ('{"n": 1,}', "invalid_json", "line 1"),
        ("{'n': 1}", "invalid_json", "double quotes"),
        ('{"n": NaN}', "invalid_json", "NaN"),
        ('{"n": 1, "x": 1e999}', "invalid_json", "too large"),
        ('{"n": "x", "n": 1}', "invalid_json", "twice"),
        ('[{"n": 1}, {"n": ', "invalid_json", "not valid"),
        ('{"a": {"n": 1}, b}', "invalid_json", "not valid"),
        ('Like {"n": 1}:\n```\n{"n": }\n```', "invalid_json", "not valid"),
        ('<think>{"n": 1}', "invalid_json", "no JSON"),
        pytest.param("[" * 50_000, "invalid_json", "deeply", id="deep"),
        ('[{"n": 1}]', "schema", "object"),
        ('{"n": "one"}', "schema", "$.n: "),
        ("{}", "schema", "required"),
    ],
)
async def test_a_failure_says_what_is_wrong(schema, reply, kind, said):
    verdict = await json_schema(schema)(reply)
    assert (verdict.passed, verdict.kind) == (False, kind)
    assert said in verdict.reason
    with pytest.raises(ValueError):
        json_schema(schema).parse(reply)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a{}[]"\\`\n<>/think '),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a}"`'), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([None, 2]), st.sampled_from(["%s", "Here:\n```json\n%s\n```\nBye."]))
def test_any_value_comes_back_as_it_was(value, indent, wrapping):
    assert json_schema().parse(wrapping % json.dumps(value, indent=indent)) == value


async def test_fewer_errors_score_higher_and_formats_are_checked():
    check = json_schema({"items": {"type": "string", "format": "date"}})
    replies = ("[", '["x", 1]', '["2024-02-30"]', '["2024-02-29"]')
    assert [(await check(reply)).score for reply in replies] == [0, 1 / 3, 1 / 2, 1]


def test_a_pydantic_models_own_schema_works():
    class Outer(BaseModel):
        inner: Model

    assert json_schema(Outer.model_json_schema()).parse('{"inner": {"n": 1}}') == {
        "inner": {"n": 1}
    }


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "text"}, "not valid"),
        ({"name": "string"}, "would pass anything"),
        ({"name": "string", "title": "string"}, "would pass anything"),
        ({"items": {"$ref": "other.json"}}, "Nothing is downloaded"),
        ({"$ref": "#/$defs/missing"}, "not in it"),
        ("schema.json", "takes a JSON Schema"),
    ],
)
def test_a_schema_that_cannot_work_is_refused(schema, message):
    with pytest.raises(InputError, match=message):
        json_schema(schema)


@pytest.mark.parametrize(
    "draft",
    ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"],
)
async def test_a_pattern_does_not_backtrack(draft):
    words = {"$schema": draft, "pattern": r"^(\w+\s?)+$"}
    check = json_schema({"$schema": draft, "items": {"$ref": "#"}, "allOf": [words]})
    assert (await check('[["two words"]]')).passed
    assert "does not match" in (await check(json.dumps([["a" * 200 + "!"]]))).reason


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("b", "abc", "ac"),
        ("^a$", "a", "a\n"),
        ("^.$", "\ud800", "ab"),
        (r"^(?=.*\d)\w+$", "a1", "ab"),
        (r"^\<a\>$", "<a>", "a"),
    ],
)
async def test_patterns_mean_what_the_standard_says(pattern, good, bad):
    check = json_schema({"items": {"pattern": pattern}})
    assert (await check(json.dumps([good, 1]))).passed
    assert (await check(json.dumps([bad]))).kind == "schema"
