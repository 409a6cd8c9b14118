"""Five scripted checkpoints, each evaluated with one line, and then read in every way."""

import json
import re
import shlex
import subprocess

import pytest

import evalmill as library
from evalmill.statistics import estimate_rate
from tests.support.cluster import EVALMILL, evalmill
from tests.support.needs import ROOT
from tests.support.read_page import points_of, table_of
from tests.support.scripted_model import ScriptedModel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("training-run")]

SIZES = {"sums": 40, "products": 50}
# A checkpoint solves a benchmark's first so many problems.
SOLVED = {
    1000: {"sums": 4, "products": 10},
    2000: {"sums": 16, "products": 20},
    3000: {"sums": 32, "products": 40},
    4000: {"sums": 33, "products": 37},
    5000: {"sums": 20, "products": 25},
}
SCORES = {step: {name: n / SIZES[name] for name, n in its.items()} for step, its in SOLVED.items()}
AVERAGES = {step: sum(its.values()) / 2 for step, its in SCORES.items()}
STANDINGS = {3000: "best", 4000: "tied", 5000: "behind", 2000: "behind", 1000: "behind"}
CHOICE = (
    "Choose step-3000: it has the highest average, 0.800, but step-4000 cannot be told from it."
)


def interval(step, name):
    score = estimate_rate([float(n < SOLVED[step][name]) for n in range(SIZES[name])])
    return score.low, score.high


def checkpoint(step):
    def script(request):
        name, number = re.search(r"def (\w+)_(\d+)", request.prompt).groups()
        right = int(number) < SOLVED[step][name]
        return (
            f"```python\ndef {name}_{number}(x):\n    return x + {int(number) + (not right)}\n```"
        )

    return script


def problem(name, n):
    return {
        "task_id": f"{name}/{n}",
        "prompt": f'def {name}_{n}(x):\n    """Add {n}."""\n',
        "entry_point": f"{name}_{n}",
        "canonical_solution": f"    return x + {n}\n",
        "base_input": [[1]],
        "plus_input": [[-7]],
        "difficulty": "easy" if n < 20 else "hard",
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for name, size in SIZES.items():
        rows = (json.dumps(problem(name, n)) for n in range(size))
        (folder / f"{name}.jsonl").write_text("\n".join(rows))
    with ScriptedModel("", models="policy") as server:
        for step in (3000, 1000, 5000, 2000, 4000):
            server.script = checkpoint(step)
            done = evalmill(
                *("run", "--model", "policy", "--model-url", server.url, "--sandbox", "local"),
                *("--benchmark", "sums.jsonl", "--benchmark", "products.jsonl", "--samples", 2),
                *("--label", f"step-{step}", "--step", step, "--out", f"step-{step}.db"),
                cwd=folder,
            )
            assert done.returncode == 0, done.stderr
    return folder


def report(folder, *flags, env=None):
    done = evalmill("report", *sorted(folder.glob("step-*.db")), *flags, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_terminal_has_the_table_and_the_choice(folder):
    header, *rest = report(folder).splitlines()
    assert header.split() == ["model", *SIZES, "average", "tokens"]
    for line, (step, standing) in zip(rest, STANDINGS.items(), strict=False):
        means = [f"{each:.3f}" for each in (*SCORES[step].values(), AVERAGES[step])]
        marks = [] if standing == "behind" else [standing]
        label, *figures = re.sub(r"\[.*?\]", "", line).split()
        assert int(figures.pop(len(means))) > 0
        assert [label, *figures] == [f"step-{step}", *means, *marks]
        assert "[{:.3f}, {:.3f}]".format(*interval(step, "sums")) in line
    assert rest[5:7] == ["", CHOICE]
    assert len(rest) < 12


def test_the_json_has_the_ties_and_the_slices(folder):
    found = json.loads(report(folder, "--json", "--by", "difficulty"))
    assert [(e["label"], e["average"], e["tied_with_best"]) for e in found["leaderboard"]] == [
        (f"step-{step}", pytest.approx(AVERAGES[step]), standing != "behind")
        for step, standing in STANDINGS.items()
    ]
    assert found["cautions"] == []
    sliced = [each["scores"]["step-3000"]["mean"] for each in found["by"]["slices"]]
    assert sliced == [1, 12 / 20, 1, 20 / 30]


def test_the_page_has_the_table_and_the_curves(folder, browser, tmp_path):
    report(folder, "--html", tmp_path / "run.html")
    page = browser.new_page()
    page.goto((tmp_path / "run.html").as_uri())
    assert page.locator("#choice").inner_text() == CHOICE
    assert [(row["label"], row["standing"], row["sums"]) for row in table_of(page)] == [
        (f"step-{step}", standing, SCORES[step]["sums"]) for step, standing in STANDINGS.items()
    ]
    assert {p["step"]: p["mean"] for p in points_of(page, "average")} == pytest.approx(AVERAGES)
    for name in SIZES:
        points = [(p["step"], p["mean"], p["low"], p["high"]) for p in points_of(page, name)]
        assert points == [(step, SCORES[step][name], *interval(step, name)) for step in SOLVED]
    page.close()


def test_the_data_frames_have_them(folder):
    sweeps = library.load(*folder.glob("step-*.db"))
    rows = sweeps.scores()[["step", "benchmark", "score", "low", "high"]].itertuples(index=False)
    assert sorted(map(tuple, rows)) == sorted(
        (step, name, SCORES[step][name], *interval(step, name)) for step in SOLVED for name in SIZES
    )
    assert list(sweeps.leaderboard().query("tied_with_best").step) == [3000, 4000]
    assert len(sweeps.attempts()) == 5 * 2 * sum(SIZES.values())


def test_mlflow_has_the_curves(folder, tmp_path):
    import mlflow

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    report(folder, "--track", "mlflow", env={"MLFLOW_TRACKING_URI": uri})
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("evalmill").experiment_id])

    def curve(name):
        # The name of a benchmark of one's own ends in a hash.
        (key,) = (e for e in run.data.metrics if re.sub(r"-[0-9a-f]{8}/", "/", e) == name)
        return {m.step: m.value for m in client.get_metric_history(run.info.run_id, key)}

    assert curve("evalmill/average/products/sums/pass_at_1") == pytest.approx(AVERAGES)
    assert curve("evalmill/sums/pass_at_1") == {step: SCORES[step]["sums"] for step in SOLVED}
    assert curve("evalmill/sums/pass_at_1_low") == {s: interval(s, "sums")[0] for s in SOLVED}


def test_the_commands_of_the_how_to_and_the_readme_run(folder, tmp_path):
    for each in folder.iterdir():
        if not each.name.startswith("."):
            (tmp_path / each.name).symlink_to(each)
    (tmp_path / "shipped.db").write_bytes((folder / "step-2000.db").read_bytes())
    readme = re.search(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    text = (readme + (ROOT / "docs/training-run.md").read_text()).replace("\\\n", "")
    commands = re.findall(r"(?m)^evalmill ([^#\n]*)", text)
    assert commands[0].startswith("run --model")
    for command in dict.fromkeys(commands):
        command = command.replace("humaneval+", "sums.jsonl").replace("mbpp+", "products.jsonl")
        line = f"{shlex.join(EVALMILL)} {command}{' --dry-run' * command.startswith('run')}"
        done = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, (command, done.stderr)
