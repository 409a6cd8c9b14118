from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from evalmill.errors import InputError
from evalmill.settings import HarnessSettings
from tests.support.installing import installed
from tests.support.sweep_text import TOP, helper, model, sweep_of


class Shape(BaseModel):
    depth: int
    names: list[str] = []


def tuned(
    toolbox,
    temperature: float = 0,
    steps: Annotated[list[int], Field(max_length=3)] = (),
    either: str | list[str] = "",
    shape: Shape | None = None,
    loose=None,
):
    return lambda *arguments: ""


def planner(model, steps: int = 1):
    return model


@pytest.fixture(autouse=True, scope="module")
def _parts(tmp_path_factory):
    points = dict.fromkeys(["strategies.tuned", "selectors.one", "selectors.other"], "tuned")
    points = {k: f"{__name__}:{to}" for k, to in (points | {"agents.planner": "planner"}).items()}
    with installed(tmp_path_factory.mktemp("site"), "parts", points):
        yield


def cells_of(harness, more=""):
    models = model(more=more) + helper("a") + helper("b")
    return sweep_of(f"{TOP}{models}[[harness]]\n{harness}").cells


def labels(harness, more=""):
    return [cell.label for cell in cells_of(harness, more)]


@pytest.mark.parametrize(
    ("harness", "expected"),
    [
        ("candidates = [2, 4]", ["candidates=2", "candidates=4"]),
        ("budget = { tokens = [10, 20], seconds = 5 }", ["budget.tokens=10", "budget.tokens=20"]),
        ("budget = [{ tokens = 9 }, { seconds = 1.0 }]", ["budget.tokens=9", "budget.seconds=1"]),
        ("stop_on_repeat = [true, false]", ["stop_on_repeat=true", "stop_on_repeat=false"]),
        ('repair_prompt = ["{task}\\n", "{code}"]', ["repair_prompt=#1", "repair_prompt=#2"]),
        ('repair = ["feedback", "resample"]', ["feedback", "resample"]),
        ('label = "h"\nrepair = ["feedback", "tuned"]', ["repair=feedback", "repair=tuned"]),
        ('candidates = 2\nselect = ["one", "other"]', ["one", "other"]),
        ('repair = { name = "best-of", own = [2, 4] }', ["own=2", "own=4"]),
        (
            'repair = ["resample", { name = "best-of", own = [2, 4] }]',
            ["resample", "best-of own=2", "best-of own=4"],
        ),
        (
            'repair = [{ name = "best-of", own = 2 }, { name = "best-of", own = 3 }]',
            ["own=2", "own=3"],
        ),
        (
            'repair = { name = "best-of", own = 1, models = [["a"], ["a", "b"]] }',
            ["models=a", "models=a+b"],
        ),
        (
            'repair = { name = "route", kinds = { timeout = ["resample", "feedback"] } }',
            ["timeout=resample", "timeout=feedback"],
        ),
        (
            'validators = [["syntax"], ["syntax", "runs"]]',
            ["validators=syntax", "validators=syntax+runs"],
        ),
        (
            'validators = [{ name = "any", validators = ["runs", '
            '{ name = "lint", select = [["F"], ["E9"]] }] }]',
            ["lint.select=F", "lint.select=E9"],
        ),
        (
            'repair = { name = "tuned", temperature = [0, 0.5] }',
            ["tuned.temperature=0", "tuned.temperature=0.5"],
        ),
        (
            'repair = { name = "tuned", shape = { depth = [1, 2], names = ["x", "y"] } }',
            ["depth=1", "depth=2"],
        ),
    ],
)
def test_a_list_where_one_value_goes_is_an_axis(harness, expected):
    cells = cells_of(harness)
    assert [cell.label for cell in cells] == expected
    assert len({cell.harness.model_dump_json() for cell in cells}) == len(expected)


def test_each_point_has_its_own_values_and_helpers():
    cells = cells_of('repair = { name = "escalate", model = ["a", "b"], after = [1, 2] }')
    assert [(c.harness.repair["model"], c.harness.repair["after"], *c.helpers) for c in cells] == [
        ("a", 1, "a"),
        ("a", 2, "a"),
        ("b", 1, "b"),
        ("b", 2, "b"),
    ]


def test_an_agents_options_and_a_models_prompts_are_axes():
    more = 'agent = { name = "planner", steps = [1, 2] }\nsystem = ["", "terse"]'
    assert labels("", more) == [f"steps={n} system={s}" for n in (1, 2) for s in ("#1", "terse")]


@pytest.mark.parametrize("option", ["steps = [1, 2]", 'either = ["a", "b"]', "loose = [[1], [2]]"])
def test_a_list_that_an_option_takes_is_one_value(option):
    (cell,) = cells_of(f'repair = {{ name = "tuned", {option} }}')
    assert isinstance(cell.harness.repair[option.split()[0]], list)


def test_a_lists_data_is_left_alone():
    schema = '{ name = "lint", required = ["a"], enum = [[1], [2]] }'
    assert len(cells_of(f'validators = [{{ name = "json", schema = {schema} }}]')) == 1


@pytest.mark.parametrize(
    ("harness", "said"),
    [
        ('select = "one"', "has select, and one candidate"),
        ('select = "one"\ncandidates = [1]', "has select, and one candidate"),
        ("candidates = [2, 101]", "candidates in [[harness]] 1 must be at most 100"),
        ("budget = { tokens = [] }", "budget.tokens in [[harness]] 1 has 0 values"),
        ("budget = { tokns = [1, 2] }", 'Did you mean "tokens"?'),
        ("budget = { dollars = [1, 2] }", "needs every model's prices"),
        ('repair = ["feedback", { name = "feedback" }]', 'has "feedback" twice'),
        ('repair = ["feedback", "resampel"]', "Did you mean 'resample'?"),
        ('repair = { name = "best-of", own = [2, 99] }', "wrong `own`"),
        ('repair = { name = "best-of", own = [[2], [3]] }', "a list inside its list"),
        ('repair = { name = "tuned", steps = [1, 2, 3, 4] }', "wrong `steps`"),
        ('repair = { name = "escalate", model = ["a", "c"] }', 'names the model "c"'),
        ('validators = ["runs", ["syntax", "lint"]]', "mixes lists with single values"),
        (f"candidates = {[*range(1, 101)]}\nmax_attempts = {[*range(1, 12)]}", "1,100 cells"),
        (
            "validators = [" + '{ name = "types", strict = [true, false] }, ' * 500 + "]",
            "far too many cells",
        ),
    ],
    ids=lambda text: text[:40],
)
def test_every_point_is_checked(harness, said):
    with pytest.raises(InputError) as raised:
        cells_of(harness)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("harness", "method", "attempts"),
    [
        ("", "feedback", 3),
        ("max_attempts = 1", "feedback", 1),
        ("candidates = 4", "best-verdict", 1),
        ('candidates = 4\nselect = "one"', "one", 1),
        ('candidates = 4\nselect = "one"\nrepair = "resample"', "resample + one", 3),
        ('candidates = 4\nselect = "one"\nmax_attempts = 2', "feedback + one", 2),
        ('label = "mine"\ncandidates = 4\nselect = "one"', "mine", 1),
    ],
)
def test_a_table_is_called_after_what_it_does(harness, method, attempts):
    (cell,) = cells_of(harness)
    assert (cell.method, cell.harness.max_attempts) == (method, attempts)


def test_a_method_is_a_harness_without_its_budgets():
    cells = cells_of(
        'repair = { name = "best-of", own = [2, 3] }\n'
        "max_attempts = [2, 4]\nbudget.tokens = [8, 9]",
        "temperature = [0.2, 0.8]",
    )
    assert [cell.method for cell in cells] == (["best-of own=2"] * 4 + ["best-of own=3"] * 4) * 2
    assert cells[0].label == "temperature=0.2 own=2 max_attempts=2 budget.tokens=8"


def test_own_tests_are_named_once():
    def methods(harness):
        return [cell.method for cell in cells_of(harness)]

    assert methods('validators = [{ name = "own-tests", count = [5, 9] }]') == [
        "feedback on own-tests count=5",
        "feedback on own-tests count=9",
    ]
    assert methods('validators = [["base-tests"], ["own-tests"]]') == [
        "feedback validators=base-tests",
        "feedback validators=own-tests",
    ]


def test_points_that_mean_the_same_are_one_cell():
    cells = cells_of('select = ["one", "other"]\ncandidates = [1, 2]')
    assert [(cell.label, cell.method) for cell in cells] == [
        ("baseline candidates=1", "baseline"),
        ("one candidates=2", "one"),
        ("other candidates=2", "other"),
    ]
    assert cells[0].harness == HarnessSettings()
    assert labels('repair = ["feedback", "resample"]\nmax_attempts = [1, 2]') == [
        "baseline max_attempts=1",
        "feedback max_attempts=2",
        "resample max_attempts=2",
    ]


def test_one_candidate_in_several_tables_is_one_cell():
    tables = [f'select = "{name}"\ncandidates = [1, 2]' for name in ("one", "other")]
    assert labels("\n[[harness]]\n".join([*tables, 'label = "plain"\nmax_attempts = 1'])) == [
        "one candidates=2",
        "other candidates=2",
        "plain",
    ]


def test_one_attempt_under_two_strategies_tables_stays_two_cells():
    tables = [f'repair = "{name}"\nmax_attempts = [1, 2]' for name in ("feedback", "resample")]
    assert len(labels("\n[[harness]]\n".join(tables))) == 4
