"""`grade --select`, through the real command."""

import json
from dataclasses import replace

import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.reply import Reply
from evalmill.settings import HarnessSettings
from evalmill.sweepfile import SweepReader, write_sweep
from evalmill.sweepfile.records import CallRecord
from tests.support.installing import write_distribution
from tests.support.made_sweeps import evalmill, make_info, make_results, make_run, report_json
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import sweep_toml

pytestmark = pytest.mark.slow

PERIMETER, SQUARES = load_benchmark("starter").problems[:2]
CHAIN = '{ name = "chain", selectors = ["base-tests", "agreement"] }'


def program(value):
    return f"def rectangle_perimeter(w, h):\n    return {value}\n"


RIGHT, WRONG = program("2 * (w + h)"), program("w * h")
BASE_ONLY = program("2 * (w + h) if w else 1")


def samples(*programs, problem=PERIMETER):
    return [{"task_id": problem.task_id, "solution": each} for each in programs]


def means(by_tier):
    return [by_tier[tier]["pass@1"]["mean"] for tier in ("base", "plus")]


@pytest.fixture
def file(save):
    """Wrong answers are the majority of the first problem's. The second has two samples."""
    return save(
        *samples(WRONG, RIGHT, WRONG, BASE_ONLY, WRONG),
        {"task_id": SQUARES.task_id, "completion": "    return sum(n * n for n in numbers)"},
        {"task_id": SQUARES.task_id, "completion": "    print(numbers)"},
    )


def test_several_selectors_are_scored_on_one_grading(file, grade):
    names = ("--select", "agreement", "--select", "base-tests", "--select", CHAIN)
    done = grade(file, *names, "--json", "--out", "graded.db")
    [cell] = json.loads(done.out)["cells"]
    selection = cell["selection"]
    assert means(cell["selected"]) == [0.5, 0.5]
    assert {n: (means(s["selected"]), s["used"]) for n, s in selection["selectors"].items()} == {
        "agreement": ([0.5, 0.5], ["inputs"]),
        "base-tests": ([1, 0.75], ["base"]),
        "chain(base-tests, agreement)": ([1, 0.75], ["base", "inputs"]),
    }
    assert selection["one_sample"]["plus"]["pass@1"] == cell["baseline"]["plus"]["pass@1"]
    assert means(selection["ceiling"]) == [1, 1]
    assert selection["selectors"]["base-tests"]["gain"]["plus"]["mean"] == pytest.approx(0.4)
    assert selection["candidates"] == {"fewest": 2, "most": 5}
    assert [each["standing"]["agreement"] for each in done.verdicts] == [3, 2, 3, 2, 3, 1, 0]
    assert [each["chosen"]["base-tests"] for each in done.verdicts] == [0, 1, 0, 1, 0, 1, 0]

    assert "selected" not in report_json("graded.db")["cells"][0]
    [again] = json.loads(grade("graded.db", *names, "--json").out)["cells"]
    assert again["selection"] == selection


def test_the_terminal_marks_what_tests_steered(file, grade):
    out = grade(file, "--select", "base-tests").out
    assert "Selection among 2 to 5 samples" in out
    assert "0.750" in next(line for line in out.splitlines() if "base-tests †" in line)
    assert "The base tests steered base-tests." in out


def test_a_selector_sees_the_code_that_is_graded(save, grade):
    body = "    return 2 * (width + height)"
    lines = [{"task_id": PERIMETER.task_id, kind: body} for kind in ("completion", "solution")]
    verdicts = grade(save(*lines), "--select", "base-tests", "--as-is").verdicts
    assert [(each["plus"], each["standing"]["base-tests"]) for each in verdicts] == [(1, 1), (0, 0)]


def run_of(sample, *programs, **fields):
    run = make_run(PERIMETER.task_id, sample, "w" * len(programs))
    attempts = (replace(a, reply=Reply(p)) for a, p in zip(run.attempts, programs, strict=True))
    return replace(run, attempts=tuple(attempts), **fields)


def among(run, *candidates):
    """Each candidate's answer is its last attempt."""
    attempts = (
        replace(each, candidate=own, standing=None if own in candidates[each.number :] else 0.0)
        for each, own in zip(run.attempts, candidates, strict=True)
    )
    return replace(run, attempts=tuple(attempts))


def sweep_of(path, *cells):
    """Each of `cells` is a harness and its runs."""
    made, runs = [], []
    for number, (harness, own) in enumerate(cells):
        fields = {"id": number, "label": f"cell{number}", "problems": (PERIMETER.task_id,)}
        made.append(make_results(["w"], samples=len(own), harness=harness, **fields).cell)
        runs += [(number, run) for run in own]
    write_sweep(path, make_info(), made, runs, {cell.id: [PERIMETER] for cell in made})
    return path


def test_a_sweep_s_pools_are_its_runs_answers_or_each_run_s_candidates(tmp_path, grade):
    repaired = [run_of(0, WRONG, RIGHT, chosen=2), run_of(1, WRONG, RIGHT, chosen=1)]
    selected = [
        among(run_of(0, RIGHT, WRONG, WRONG), 1, 1, 2),
        among(run_of(1, WRONG, RIGHT), 1, 2),
    ]
    sweep = sweep_of(
        tmp_path / "sweep.db",
        (HarnessSettings(max_attempts=2), repaired),
        (HarnessSettings(), [run_of(0, RIGHT)]),
        (HarnessSettings(max_attempts=2, candidates=2), selected),
    )
    done = grade(sweep, "--select", "base-tests", "--json")
    cells = json.loads(done.out)["cells"]
    assert [each["selected"] and means(each["selected"]) for each in cells] == [
        *([1, 1], None, [0.5, 0.5])
    ]
    assert means(cells[2]["selection"]["one_sample"]) == [0.25, 0.25]
    assert [each["chosen"] and each["chosen"]["base-tests"] for each in done.verdicts] == [
        *(None, True, False, None),
        None,
        *(None, True, True, False, True),
    ]


def test_tests_that_another_cell_had_written_select_with_no_model(tmp_path, grade):
    written = Reply("assert rectangle_perimeter(0, 2) == 4\nassert rectangle_perimeter(1, 1) == 4")
    call = CallRecord("once/tests/0", 1, "Prepare", "tests", "Write tests.", written, 0.1)
    runs = [run_of(n, each) for n, each in enumerate((WRONG, BASE_ONLY, RIGHT))]
    plain = (HarnessSettings(), runs)
    sweep = sweep_of(
        tmp_path / "a.db", plain, (HarnessSettings(), [run_of(0, RIGHT, calls=(call,))])
    )
    done = grade(sweep, "--select", "own-tests", "--json")
    assert [each["standing"]["own-tests"] for each in done.verdicts[:3]] == [0, 1, 2]
    assert json.loads(done.out)["cells"][0]["selection"]["selectors"]["own-tests"]["used"] == []


def test_a_real_sweep_s_standings_are_found_again_with_its_model_gone(tmp_path, grade):
    def script(request):
        if "Do not solve it" in request.prompt:
            return "assert rectangle_perimeter(0, 2) == 4\nassert rectangle_perimeter(1, 1) == 4"
        return (WRONG, BASE_ONLY, RIGHT)[request.seed % 3]

    select = '{ name = "chain", selectors = [{ name = "agreement", inputs = "own" }, "own-tests"] }'
    with ScriptedModel(script) as model:
        top, harness = f'problems = ["{PERIMETER.task_id}"]', f"candidates = 4\nselect = {select}"
        given = {"samples": 3, "top": top, "model": "temperature = 1", "harness": harness}
        evalmill("run", sweep_toml(tmp_path, model.url, **given), "--out", "ran.db")
    with SweepReader(tmp_path / "ran.db") as reader:
        stored = [each.standing for run in reader.runs(*reader.cells()) for each in run.attempts]
    name = "chain(agreement(inputs=own), own-tests)"
    again = [each["standing"][name] for each in grade("ran.db", "--select", select).verdicts]
    assert again == stored and len(set(stored)) > 1


PLUGIN = """
import sys

from evalmill import ask


def shortest(toolbox, sign: int = 1):
    assert toolbox._built_in.check_hidden is None
    return lambda replies: [-sign * len(each) for each in replies]


def raising(toolbox):
    return lambda replies: 1 / 0


def leaving(toolbox):
    return lambda replies: sys.exit(0)


def unsure(toolbox):
    return lambda replies: [float("nan")] * len(replies)


def asking(toolbox):
    async def select(replies):
        return [len((await ask(toolbox.agent, each)).text) for each in replies]

    return select
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (folder := tmp_path / "site").mkdir()
    (folder / "mine.py").write_text(PLUGIN)
    names = ("shortest", "raising", "leaving", "unsure", "asking")
    write_distribution(folder, "mine", {f"selectors.{name}": f"mine:{name}" for name in names})
    monkeypatch.setenv("PYTHONPATH", str(folder))


def test_a_plugin_selects_with_its_options(plugins, save, grade):
    longest = '{ name = "shortest", sign = -1 }'
    done = grade(save(*samples(WRONG, RIGHT)), "--select", "shortest", "--select", longest)
    assert done.verdicts[0]["chosen"] == {"shortest": True, "shortest(sign=-1)": False}


@pytest.mark.parametrize(
    ("select", "status", "words"),
    [
        ("agrement", 2, "Did you mean 'agreement'?"),
        ("base-tests,agreement", 2, "Repeat --select"),
        ("{ name = agreement }", 2, "no table of TOML"),
        ('{ name = "shortest", sign = "x" }', 2, "wrong `sign`"),
        ("judge", 2, "--select judge needs a model. `grade` calls none: in a sweep"),
        ("own-tests", 2, "the file has no 'tests' that its model wrote for Starter/0"),
        ("asking", 2, "--select asking: It needs a model"),
        ("raising", 1, "The selector raising failed on Starter/0. ZeroDivisionError"),
        ("leaving", 1, "The selector leaving failed on Starter/0. SystemExit"),
        ("unsure", 1, "a finite number for each of the 2 candidates"),
    ],
)
def test_a_selector_that_cannot_work_ends_the_command(
    plugins, save, tmp_path, select, status, words
):
    file = save(*samples(WRONG, RIGHT))
    done = evalmill("grade", file, "--select", select, "--out", "graded.db", status=status)
    assert words in done.stderr
    assert not (tmp_path / "graded.db").exists()


def test_one_sample_of_each_problem_is_no_choice(save):
    done = evalmill("grade", save(*samples(RIGHT)), "--select", "agreement", status=2)
    assert "nothing to choose from" in done.stderr


def problem(task_id, public):
    return {
        "task_id": task_id,
        "prompt": "def rectangle_perimeter(w, h):\n",
        "entry_point": "rectangle_perimeter",
        "inputs": [[1, 5], [2, 3]],
        "outputs": [12, 10],
        "public": public,
    }


@pytest.mark.parametrize(("name", "what"), [("base-tests", "tests"), ("agreement", "inputs")])
def test_hidden_tests_never_stand_in_for_base_tests(save, grade, name, what):
    hidden, visible = problem("H/0", 0), problem("H/1", 1)
    lines = [{"task_id": f"H/{n}", "solution": each} for n in (0, 1) for each in (WRONG, RIGHT)]
    both = ("--benchmark", save(hidden, visible, name="both.jsonl"), "--select", name)
    done = grade(save(*lines), *both)
    assert f"{name} had no base {what} to go by for 1 problem." in done.err
    assert [each["chosen"][name] for each in done.verdicts[:2]] == [True, True]
    only = ("--benchmark", save(hidden, name="only.jsonl"), "--select", name)
    assert f"has no base {what}" in evalmill("grade", save(*lines[:2]), *only, status=2).stderr
