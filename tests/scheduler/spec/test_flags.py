"""Flags in place of a TOML and over one, as the commands read them."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from evalmill_cli.commands.sweep_flags import SweepFlags
from evalmill_scheduler.spec import read_submission, resolve
from evalmill_scheduler.spec.unnamed import file_stem
from tests.support.cluster import free_port
from tests.support.in_process import evalmill
from tests.support.scripted_model import ScriptedModel
from tests.support.sweep_text import benchmark_text

URL = "http://127.0.0.1:1/v1"
LINE = ("--model", "m", "--model-url", URL, "--benchmark", "starter")
ONE = f'benchmark = "starter"\n[model]\nname = "m"\nurl = "{URL}"\n'
TWO = """benchmark = ["starter", { name = "starter", label = "quick", grading = { fresh = true } }]
[[model]]
name = "a"
endpoint = "gpu-a"
[[model]]
name = "b"
label = "big"
endpoint = "gpu-b"
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(toml, *assignments, **flags):
    if toml is not None:
        Path("s.toml").write_text(toml)
    overrides = SweepFlags(**flags, set_=list(assignments)).overrides()
    return read_submission(toml if toml is None else Path("s.toml"), overrides=overrides)


def line(*assignments, **flags):
    given = {"model": "m", "model_url": URL, "benchmark": ["starter"]} | flags
    return read(None, *assignments, **given).named(lambda _: "served")


def labels(*words):
    receipt = json.loads(evalmill("run", "--dry-run", "--json", *words).stdout)
    return [cell["label"] for cell in receipt["cells"]]


def test_each_flag_reaches_its_key():
    model = {"label": "4000", "step": 4000, "revision": "abc", "temperature": 0, "max_tokens": 9}
    top = {"samples": 5, "limit": 3, "seed": 7, "name": "n"}
    assert line(**model, **top, api_key_env="KEY").sweep == {
        **top,
        "benchmark": ["starter"],
        "model": {"name": "m", "url": URL, "api_key_env": "KEY", **model},
    }


def test_flags_override_a_toml_and_complete_it():
    sweep = read(f"samples = 2\nproblems = ['x']\n{ONE}top_p = 0.5", samples=3, limit=1).sweep
    assert (sweep["samples"], sweep["limit"], "problems" in sweep) == (3, 1, False)
    assert sweep["model"]["top_p"] == 0.5
    assert read(f"{ONE}api_key_env = 'K'", endpoint="gpu").sweep["model"] == {
        "name": "m",
        "endpoint": "gpu",
    }
    replaced = read("[model]\nendpoint = 'gpu'", model="m", model_url=URL, benchmark=["starter"])
    assert replaced.sweep["model"] == {"name": "m", "url": URL}
    Path("part.toml").write_text("[harness]\nmax_attempts = [2, 3]")
    assert labels("part.toml", *LINE) == ["max_attempts=2", "max_attempts=3"]


def test_a_benchmark_flag_keeps_that_benchmarks_options_and_drops_the_others():
    toml = ONE.replace('"starter"', '["starter", { name = "mbpp", split = "train" }]')
    chosen = read(toml, benchmark=["MBPP", "humaneval+"]).sweep["benchmark"]
    assert chosen == [{"name": "mbpp", "split": "train"}, "humaneval+"]


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("model.top_p=0.9", 0.9),
        ("model.temperature=[0.2, 0.8]", [0.2, 0.8]),
        ("model.api=completions", "completions"),
        ("model.revision=123", "123"),
        ("model.revision=1e5", "1e5"),
        ("model.label=true", "true"),
        ('model.label="quoted"', "quoted"),
        ("model.system=[be brief] x = 1 # really\nand kind", "[be brief] x = 1 # really\nand kind"),
        ("model.system=", ""),
        ("model.prompt={prompt}", "{prompt}"),
        ("model.stop=END", ["END"]),
        ('model.stop=["a", "b"]', ["a", "b"]),
        ("model.extra_body.top_k=20", 20),
        ("model.extra_body.chat_template_kwargs.enable_thinking=False", False),
        ("model.extra_body.since=2024-08-01", "2024-08-01"),
        ("model.extra_body.note=1 # and more", "1 # and more"),
        ("model.prices={ prompt = 1, completion = 2 }", {"prompt": 1, "completion": 2}),
        ("harness.budget.tokens=6_000", 6000),
        ("harness.validators=syntax", ["syntax"]),
        ("harness.repair={ name = 'resample' }", {"name": "resample"}),
        ("harness.budget.tokens=[1, 2]", [1, 2]),
        ("harness.candidates=[2, 4]", [2, 4]),
        ('harness.repair=["feedback", "resample"]', ["feedback", "resample"]),
        ('harness.repair_prompt=["{task}", "{code}"]', ["{task}", "{code}"]),
        ('harness.validators=[["syntax"], ["runs"]]', [["syntax"], ["runs"]]),
        ("grading.memory_mb=512", 512),
        ("stop.margin=0.02", 0.02),
    ],
)
def test_set_takes_toml_values_and_bare_text(assignment, value):
    found = read(ONE, assignment).sweep
    for step in assignment.partition("=")[0].split("."):
        found = found[step]
    assert (found, type(found)) == (value, type(value))


def test_set_reaches_a_parts_options_on_an_axis_and_makes_one():
    toml = ONE + "[harness]\ncandidates = 2\nselect = ['agreement', 'judge']\nrepair = 'best-of'"
    harness = read(toml, "harness.select.judge.model=big", "harness.repair.own=[2, 4]").sweep[
        "harness"
    ]
    assert harness["select"] == ["agreement", {"name": "judge", "model": "big"}]
    assert harness["repair"] == {"name": "best-of", "own": [2, 4]}


def test_set_reaches_into_lists():
    sweep = read(
        TWO + "[harness]\nrepair = 'escalate'\nvalidators = ['syntax', 'judge']",
        *("model.top_p=0.5", "model.big.step=7", "model.1.revision=12", "model.a.max_tokens=9"),
        *("benchmark.quick.grading.memory_mb=64", "benchmark.1.label=5"),
        *("harness.repair.model=big", "harness.validators.judge.rubric=Short."),
        "model.2.extra_body.'a.b'=1",
    ).sweep
    first, second = sweep["model"]
    assert (first["top_p"], first["revision"], first["max_tokens"]) == (0.5, "12", 9)
    assert (second["top_p"], second["step"], second["extra_body"]) == (0.5, 7, {"a.b": 1})
    assert "step" not in first
    assert sweep["benchmark"][0] == {"name": "starter", "label": "5"}
    assert sweep["benchmark"][1]["grading"] == {"fresh": True, "memory_mb": 64}
    assert sweep["harness"] == {
        "repair": {"name": "escalate", "model": "big"},
        "validators": ["syntax", {"name": "judge", "rubric": "Short."}],
    }
    assert read(ONE, "benchmark.split=train", "model.1.step=1").sweep["benchmark"] == [
        {"name": "starter", "split": "train"}
    ]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ((), "Give --model-url"),
        (("--model-url", URL), "--benchmark humaneval+"),
        ((*LINE, "--samples", 0), "--samples must be at least 1, not 0"),
        ((*LINE, "--step", -1), "--step must be at least 0"),
        ((*LINE, "--label", "a\nb"), "--label must be one line"),
        ((*LINE, "--benchmark", "startr"), 'Did you mean "starter"?'),
        ((*LINE, "--endpoint", "gpu"), "Give --model-url or --endpoint, not both"),
        ((*LINE, "--set", "model.topp=1"), '--set model.topp: unknown key "topp"'),
        ((*LINE, "--set", "modle.top_p=1"), '--set modle.top_p: unknown key "modle"'),
        ((*LINE, "--set", "model.top_p=high"), "--set model.top_p must be a number"),
        ((*LINE, "--set", "model.name.x=1"), "--set model.name.x: name in [model] is no table"),
        ((*LINE, "--set", "model=m"), "--set model: model must be a table"),
        ((*LINE, "--set", "model.0.step=1"), "has 1 item, counted from 1"),
        ((*LINE, "--set", "model.top_p=.9"), "Write a number as 0.5"),
        ((*LINE, "--set", "model.temperature=0.2,0.8"), "a list as [1, 2]"),
        ((*LINE, "--set", "model.stop=[a, b]"), "--set model.stop is given no valid TOML"),
        ((*LINE, "--set", "seed=" + "9" * 5000), "--set seed must be a whole number"),
        ((*LINE, "--set", "model.extra_body.x=" + "[" * 5000), "no valid TOML"),
        ((*LINE, "--set", "sk-secret"), "--set takes KEY=VALUE"),
        ((*LINE, "--set", "model.api_key=sk-secret"), "--set model.api_key holds a secret"),
        ((*LINE, "--set", 'model.extra_body={"api_key": "sk-secret"}'), "no valid TOML"),
        ((*LINE, "--api-key-env", "sk-secret"), "--api-key-env must be the name of a variable"),
        ((*LINE, "--model-url", "http://a:sk-secret@h/v1"), "--model-url may hold no user name"),
        ((*LINE, "--model", "http://a:sk-secret@h/v1"), "Give its address in --model-url"),
        ((*LINE, "--url", URL), "Give the model server's address in --model-url"),
        (("two.toml", "--step", 1), "as in --set model.2.step="),
        (("two.toml", "--model-url", URL), "--model-url is for one model, and the sweep has 2"),
        (("two.toml", "--temperature", -1), "--temperature must be at least 0"),
        (("bad.toml", "--samples", 2), "bad.toml: top_p in [model] must be at most 1"),
    ],
)
def test_an_error_names_the_flag_and_no_secret(words, told):
    Path("two.toml").write_text(TWO)
    Path("bad.toml").write_text(f"{ONE}top_p = 2")
    said = evalmill("run", "--dry-run", *words, status=2).stderr
    assert told in said
    assert not re.search("sk-secret|None|Traceback", said)


def test_a_file_is_found_from_where_it_was_named():
    Path("sub").mkdir()
    Path("sub/s.toml").write_text(ONE.replace("starter", "own.jsonl"))
    Path("sub/own.jsonl").write_text(beside := benchmark_text("Beside", 1))
    Path("own.jsonl").write_text(here := benchmark_text("Here", 1))

    def text(**flags):
        overrides = SweepFlags(**flags).overrides()
        return read_submission(Path("sub/s.toml"), overrides=overrides).benchmarks["own.jsonl"]

    assert text(samples=2) == text(set_=["benchmark.label=own.jsonl"]) == beside
    assert text(benchmark=["own.jsonl"]) == text(set_=["benchmark=own.jsonl"]) == here


def test_checkpoints_of_one_name_need_no_labels():
    def cells(*tables):
        text = "".join(f"[[model]]\nname = 'm'\nurl = '{URL}'\n{each}\n" for each in tables)
        return [(c.label, c.row) for c in resolve(read(f'benchmark = "starter"\n{text}')).cells]

    assert cells("step = 1", "step = 2") == [("m step=1",) * 2, ("m step=2",) * 2]
    assert [label for label, _ in cells("revision = 'a'", "")] == ["m revision=a", "m"]
    assert cells("revision = 'a'") == [("m", "m revision=a")]


def test_default_files_are_safe_and_differ_for_each_checkpoint():
    assert file_stem(line(step=4000).sweep) == "m-step-4000"
    assert file_stem(line(step=4000, label="best").sweep) == "m-step-4000"
    assert file_stem(line(label="best", model="org/m").sweep) == "org-m"
    odd = ["../a", "/a", ".a", "a b", "a:b", "a*b", "..", "é" * 200, "x" + "é" * 199]
    stems = [file_stem(line(model=name).sweep) for name in odd]
    assert len(set(stems)) == len(odd)
    assert all(re.fullmatch(r"\w[\w.+-]*", s) and len(s.encode()) < 200 for s in stems), stems


def test_the_servers_only_model_needs_no_name():
    with ScriptedModel("", models="only") as server:
        words = ("--model-url", server.url, "--benchmark", "starter")
        assert labels(*words) == ["only"]
        Path("s.toml").write_text(f'benchmark = "starter"\n[model]\nurl = "{server.url}"')
        assert labels("s.toml") == ["only"]
        server.models = ["one", "two"]
        said = evalmill("run", *words, status=2).stderr
        assert ('"one", "two"' in said, "--model" in said) == (True, True)
        assert (
            "goes in --model-url" in evalmill("submit", *LINE, "--url", server.url, status=2).stderr
        )
    down = ("--model-url", f"http://127.0.0.1:{free_port()}/v1", "--benchmark", "starter")
    assert "nothing listens" in evalmill("run", *down, status=2).stderr
    assert list(Path().glob("*.db")) == []


def test_init_writes_a_sweep_whose_comments_are_valid_too_and_never_overwrites():
    evalmill("init")
    text = Path("sweep.toml").read_text()
    assert labels("sweep.toml", "--model", "m") == ["m"]
    assert max(map(len, text.splitlines())) <= 100
    Path("all.toml").write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", text))
    (cell,) = resolve(read_submission(Path("all.toml"))).cells
    assert (cell.label, cell.harness.max_attempts, len(cell.problems)) == ("my-run", 3, 10)
    assert "already exists" in evalmill("init", "--samples", 2, status=2).stderr
    assert Path("sweep.toml").read_text() == text
    assert "--samples must be" in evalmill("init", "new.toml", "--samples", 0, status=2).stderr
    assert not Path("new.toml").exists()


def test_init_writes_what_the_flags_say():
    Path("sub").mkdir()
    Path("own.jsonl").write_text(benchmark_text("Own", 1))
    system = 'a "b" \\ \n\x7f 😀'
    evalmill(
        *("init", "sub/s.toml", "--endpoint", "gpu", "--benchmark", "own.jsonl", "--step", 1),
        *("--set", f"model.system={system}", "--set", "model.extra_body.'a.b'=[1, true]"),
        *("--set", "grading.fresh=true", "--model", "m"),
    )
    assert tomllib.loads(Path("sub/s.toml").read_text()) == {
        "benchmark": ["../own.jsonl"],
        "model": {"name": "m", "endpoint": "gpu", "step": 1, "system": system}
        | {"extra_body": {"a.b": [1, True]}},
        "grading": {"fresh": True},
    }
    assert labels("sub/s.toml") == ["m step=1"]
