import pytest

from evalmill.errors import InputError
from tests.support.installing import installed
from tests.support.sweep_text import TOP, helper, model, sweep_of

SOURCE = """
def inner(toolbox):
    return lambda *given: ""

def outer(toolbox, how: str = "well"):
    toolbox.ask_once("plan", f"Plan it {how}.")
    return toolbox.strategy("inner")

def late(toolbox, then: str):
    return lambda request: toolbox.strategy(then)(request)

def advised(model, toolbox, by: str = ""):
    toolbox.ask_once("advice", "Any advice?", model=by)
    return model
"""
ADVISED = 'agent = { name = "advised", by = "big" }\n'
PRICES = "prices = { prompt = 1, completion = 1 }"


@pytest.fixture(autouse=True, scope="module")
def _parts(tmp_path_factory):
    (site := tmp_path_factory.mktemp("site")).joinpath("needy.py").write_text(SOURCE)
    points = {f"strategies.{name}": f"needy:{name}" for name in ("inner", "outer", "late")}
    with installed(site, "needy", points | {"agents.advised": "needy:advised"}):
        yield


@pytest.mark.parametrize(
    ("repair", "plugins", "once"),
    [
        ('"feedback"', [], ()),
        ('{ name = "route", kinds = { timeout = "outer" } }', ["inner", "outer"], ("plan",)),
        ('{ name = "late", then = "inner" }', ["inner", "late"], ()),
    ],
)
def test_a_cell_knows_the_plugins_and_calls_of_parts_within_parts(repair, plugins, once):
    (cell,) = sweep_of(f"{TOP}{model()}[harness]\nrepair = {repair}").cells
    assert ([*cell.plugins], cell.once) == ([f"strategies.{name}" for name in plugins], once)


def test_an_axis_that_changes_a_shared_call_must_change_its_name():
    with pytest.raises(InputError, match="several prompts or models under the name 'plan'"):
        sweep_of(f'{TOP}{model()}[harness]\nrepair = {{ name = "outer", how = ["so", "so so"] }}')


def test_an_agent_may_name_a_helper():
    sweep = sweep_of(TOP + model(more=ADVISED) + helper("big"))
    (cell,) = sweep.cells
    assert ([*cell.helpers], [*cell.servers], cell.once) == (["big"], ["", "big"], ("advice",))
    assert sweep.warnings == ()


def test_a_helpers_agent_counts_for_the_cells_that_name_it():
    harnesses = '[[harness]]\n[[harness]]\nrepair = { name = "escalate", model = "big" }'
    cells = sweep_of(TOP + model() + helper("big", 'agent = "advised"') + harnesses).cells
    assert [[*cell.plugins] for cell in cells] == [[], ["agents.advised"]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (model(more=ADVISED), r'\[model\] names the model "big", and none'),
        (model(more=ADVISED) + helper("big", ADVISED), "whose agent names a model too"),
        (
            model(more=ADVISED + PRICES) + helper("big") + "[budget]\ndollars = 1",
            r"\[\[helper\]\] 1 has none",
        ),
    ],
)
def test_an_agents_helper_is_checked(text, said):
    with pytest.raises(InputError, match=said):
        sweep_of(TOP + text)
