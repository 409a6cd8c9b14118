import tomllib

import pytest

from evalmill.errors import InputError
from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings, ServerRef
from evalmill_scheduler.spec.relabelling import unlabelled
from tests.support.sweep_text import TOP, URL, benchmark_text, helper, model, sweep_of

JUDGE = '{ name = "judge", rubric = "Right?" }'
REFLECTED = """
[harness.repair]
name = "trace"
repair = { name = "reflection", model = "tiny", repair = { name = "best-of", own = 3 } }
"""
ROUTED = """
[harness.repair]
name = "route"
kinds.timeout = { name = "escalate", model = "big", repair = { name = "best-of", own = 3 } }
"""


def labels(text, **uploads):
    return [cell.label for cell in sweep_of(text, **uploads).cells]


def task_ids(cell):
    return [problem.task_id for problem in cell.problems]


def test_the_smallest_sweep_is_one_attempt_at_every_problem():
    sweep = sweep_of(TOP + model())
    (cell,) = sweep.cells
    assert (sweep.samples, sweep.seed, sweep.warnings) == (1, 0, ())
    assert sweep.grading == GradingSettings()
    assert (cell.label, cell.model_label) == ("m", "m")
    assert cell.model == ModelSettings(name="m")
    assert cell.harness == HarnessSettings(max_attempts=1)
    assert cell.problems == cell.benchmark.problems
    assert (cell.helpers, cell.servers) == ({}, {"": ServerRef(url=URL)})


def test_a_harness_table_means_three_attempts():
    assert sweep_of(TOP + model() + "[harness]").cells[0].harness.max_attempts == 3


def test_the_grid_is_benchmarks_by_models_by_harnesses():
    text = (
        'benchmark = ["starter", "mine"]\nlimit = 2\nsamples = 5\n'
        + model("a", table="[[model]]", more="temperature = [0.2, 1]\nmax_tokens = [64]")
        + model("org/b", table="[[model]]", more='label = "b"')
        + '[[harness]]\nlabel = "fix"\nmax_attempts = [2, 4]\n[[harness]]\nrepair = "resample"'
    )
    sweep = sweep_of(text, mine=benchmark_text("Mine", 3))
    assert [cell.label for cell in sweep.cells] == [
        f"{benchmark} {point} {harness}"
        for benchmark in ("starter", "mine")
        for point in ("a temperature=0.2", "a temperature=1", "b")
        for harness in ("fix max_attempts=2", "fix max_attempts=4", "resample")
    ]
    assert sweep.cells[4].model == ModelSettings(name="a", temperature=1.0, max_tokens=64)
    assert sweep.cells[4].harness == HarnessSettings(max_attempts=4)
    assert sweep.runs == 18 * 2 * 5


def test_a_label_names_only_what_varies():
    assert labels(TOP + model(more="top_p = [0.5, 0.9]") + '[harness]\nlabel = "h"') == [
        "top_p=0.5",
        "top_p=0.9",
    ]


def test_other_lists_make_no_axis():
    text = model(more='stop = ["a", "b"]\nextra_body = { temperature_steps = [1, 2] }')
    (cell,) = sweep_of(TOP + text + '[harness]\nvalidators = ["syntax", "base-tests"]').cells
    assert cell.model.stop == ("a", "b")
    assert cell.harness.validators == ("syntax", "base-tests")


def test_a_point_is_stored_alike_however_it_was_written():
    spellings = ("1", "1.0", "[1]", "[0.5, 1]")
    cells = [sweep_of(TOP + model(more=f"temperature = {each}")).cells[-1] for each in spellings]
    assert len({cell.model.model_dump_json() for cell in cells}) == 1


def test_a_larger_limit_is_a_superset():
    few, more, every = (sweep_of(f"{TOP}limit = {n}\n{model()}").cells[0] for n in (2, 5, 999))
    assert task_ids(few) == task_ids(more)[:2] == ["Starter/0", "Starter/1"]
    assert every.problems == few.benchmark.problems


def test_problems_are_shared_out_among_the_benchmarks():
    top = 'benchmark = ["starter", "mine"]\nproblems = ["Starter/3", "Mine/1", "Starter/0"]\n'
    cells = sweep_of(top + model(), mine=benchmark_text("Mine", 2)).cells
    assert [task_ids(cell) for cell in cells] == [["Starter/0", "Starter/3"], ["Mine/1"]]


def test_a_file_goes_by_its_stem_unless_that_is_taken():
    names = ["sets/a.jsonl.gz", "old/b.jsonl", "new/b.jsonl", "starter.jsonl"]
    uploads = {name: benchmark_text(name, 1) for name in names}
    assert labels(f"benchmark = {names}\n{model()}", **uploads) == ["a", *names[1:]]


def test_a_cell_has_the_helpers_that_its_harness_names():
    text = (
        TOP
        + model("small", table="[[model]]")
        + '[[model]]\nname = "big"\nendpoint = "gpu"\n'
        + helper("critic", 'api_key_env = "CRITIC_KEY"')
        + '[[harness]]\nrepair = { name = "escalate", model = "big" }\n'
        + '[[harness]]\nvalidators = [{ name = "judge", model = "critic", rubric = "Right?" }]'
    )
    escalating, judged, *others = sweep_of(text).cells
    assert len(others) == 2
    assert escalating.helpers == {"big": ModelSettings(name="big")}
    assert escalating.servers == {"": ServerRef(url=URL), "big": ServerRef(endpoint="gpu")}
    assert judged.helpers == {"critic": ModelSettings(name="critic-model")}
    assert judged.servers["critic"] == ServerRef(url=URL, api_key_env="CRITIC_KEY")


def test_budgets_and_grading_are_carried():
    sweep = sweep_of(
        TOP
        + model(more="prices = { prompt = 1, completion = 2 }")
        + "[harness]\nbudget = { tokens = 900 }\n[budget]\ndollars = 5\nattempts = 7\n"
        + "[grading]\nfresh = true"
    )
    assert (sweep.budget.dollars, sweep.budget.attempts, sweep.budget.tokens) == (5, 7, None)
    assert sweep.cells[0].harness.budget.tokens == 900
    assert sweep.grading == GradingSettings(fresh=True)


def test_the_most_runs_and_the_most_cells_are_allowed():
    axes = f"max_tokens = {list(range(1, 1001))}"
    sweep = sweep_of(f"{TOP}limit = 10\nsamples = 1000\n{model(more=axes)}")
    assert (len(sweep.cells), sweep.runs) == (1000, 10_000_000)


@pytest.mark.parametrize(
    ("harness", "tokens_a_sample"),
    [
        ("", 100),
        ("[harness]", 300),
        ("[harness]\nmax_attempts = [1, 2, 4]", 100 + 100 + 300),
        ('[harness]\nrepair = { name = "escalate", model = "big" }', 100 + 2 * 1000),
        ('[harness]\nrepair = { name = "best-of", models = ["big", "tiny"] }', 100 + 2 * 1010),
        ('[harness]\nrepair = { name = "best-of", own = 4 }', 100 + 2 * 400),
        (ROUTED, 100 + 2 * 3000),
        ('[harness]\ncandidates = [2, 5]\nselect = ["agreement", "base-tests"]', 500),
        ("[harness]\ncandidates = [2, 4]\nmax_attempts = 2", 400 + 200 + 400),
        ('[harness]\ncandidates = 2\nselect = { name = "chain", selectors = ["judge"] }', 300),
        ('[harness]\nrepair = ["conversation", "trace", "reflection"]', 100 + 200 + 200 + 400),
        (REFLECTED, 100 + 2 * (300 + 10)),
        (f"[harness]\nvalidators = [{JUDGE}]", None),
        (f'[harness]\nvalidators = [{{ name = "any", validators = ["syntax", {JUDGE}] }}]', None),
        ('[harness]\nvalidators = [{ name = "any", validators = ["syntax", "runs"] }]', 300),
    ],
)
def test_the_token_bound_counts_a_shared_first_generation_once(harness, tokens_a_sample):
    helpers = helper("big", "max_tokens = 1000") + helper("tiny", "max_tokens = 10")
    text = f"{TOP}limit = 2\nsamples = 3\n{model(more='max_tokens = 100')}{helpers}{harness}"
    assert sweep_of(text).max_completion_tokens == (tokens_a_sample and 6 * tokens_a_sample)


@pytest.mark.parametrize(
    ("samples", "temperature", "warned"),
    [(2, "0", 1), (2, "[1, 0.0]", 1), (1, "0", 0), (2, "1", 0)],
)
def test_several_samples_at_temperature_zero_warn(samples, temperature, warned):
    sweep = sweep_of(f"{TOP}samples = {samples}\n{model(more=f'temperature = {temperature}')}")
    assert ["2 samples at temperature 0" in text for text in sweep.warnings] == [True] * warned


def test_a_temperature_that_servers_refuse_warns():
    assert sweep_of(TOP + model(more="temperature = 2")).warnings == ()
    assert "temperature 8" in sweep_of(TOP + model(more="temperature = [0.2, 8]")).warnings[0]


def test_an_unused_helper_warns():
    assert sweep_of(TOP + model() + helper("critic")).warnings == (
        'no harness names the helper "critic", so it is never called.',
    )


def test_resampling_at_temperature_zero_warns():
    text = TOP + model(more="temperature = 0") + '[harness]\nrepair = "resample"\n'
    assert "repeats its answer" in sweep_of(text).warnings[0]
    assert sweep_of(text + "max_attempts = 1").warnings == ()
    warmer = text.replace('"resample"', '{ name = "resample", temperature = 0.8 }')
    assert sweep_of(warmer).warnings == ()


def test_candidates_at_temperature_zero_warn():
    (warning,) = sweep_of(
        TOP + model(more="temperature = 0") + "[harness]\ncandidates = 2"
    ).warnings
    assert "makes its candidates at temperature 0" in warning


def test_written_tests_count_once_a_problem_and_name_their_method():
    sweep = sweep_of(
        f"{TOP}limit = 2\nsamples = 3\n{model(more='max_tokens = 100')}"
        '[[harness]]\nvalidators = ["own-tests"]\nmax_attempts = 2\n'
        '[[harness]]\nselect = "own-tests"\ncandidates = 4\n'
    )
    assert [cell.method for cell in sweep.cells] == ["feedback on own-tests", "own-tests"]
    assert sweep.max_completion_tokens == 2 * (100 + 3 * (400 + 100))


def test_a_chat_helper_may_reflect_and_write_tests_for_a_base_model_but_not_repair():
    text = TOP + model(more='api = "completions"') + helper("chat") + "[harness]\n"
    text += 'validators = [{ name = "own-tests", model = "chat" }]\n'
    reflect = 'repair = {{ name = "reflection", model = "chat", repair = {} }}'
    assert [*sweep_of(text + reflect.format('"feedback"')).cells[0].helpers] == ["chat"]
    with pytest.raises(InputError, match="Give both the same api"):
        sweep_of(text + reflect.format('{ name = "escalate", model = "chat" }'))


def test_a_helper_under_select_may_be_relabelled():
    def text(label, chosen):
        helpers = helper("a").replace('label = "a"', f'label = "{label}"') + helper("b")
        select = f'{{ name = "judge", model = ["{chosen}"] }}'
        return f"{TOP}{model()}{helpers}[harness]\ncandidates = 2\nselect = {select}"

    one, same, other = (unlabelled(tomllib.loads(text(*each))) for each in ("aa", "zz", "ab"))
    assert one == same != other


def test_the_problems_that_have_examples_are_counted():
    mine = benchmark_text("Mine", 3).replace("Return x.", r"\n    >>> same(1)\n    1\n    ", 1)
    text = f'benchmark = "mine"\n{model()}[harness]\nvalidators = ["prompt-examples"]'
    (warning,) = sweep_of(text, mine=mine).warnings
    assert "examples in 1 of the 3 problems from mine" in warning
