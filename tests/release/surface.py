"""The public surface, as one fact a line, read from the running product.

`python -m tests.release.surface` adds what is new to surface.txt. It never removes a line.
"""

import dataclasses
import enum
import functools
import importlib
import inspect
import json
import re
import signal
import tempfile
import urllib.request
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

from evalmill_cli.main import build_app
from evalmill_scheduler.spec.schema import TABLES
from tests.release import stored
from tests.release.recording import Script, write_sweep_toml
from tests.support.cluster import EVALMILL, Cluster, until
from tests.support.needs import ROOT
from tests.support.scripted_model import ScriptedModel, Status

SNAPSHOT = Path(__file__).with_name("surface.txt")

# The modules that the manual shows. Each promises its `__all__`, or else the names given here.
_MODULES = {
    "evalmill": None,
    "evalmill.analysis": None,
    "evalmill.benchmarks": None,
    "evalmill.errors": ["ContextOverflow", "EvalmillError", "InputError"],
    "evalmill.grading": None,
    "evalmill.languages.built": None,
    "evalmill.model": None,
    "evalmill.pipeline": None,
    "evalmill.repair": None,
    "evalmill.settings": ["GradingSettings"],
    "evalmill.statistics": None,
    "evalmill.validators": None,
    "evalmill_sandbox": None,
    "evalmill_scheduler.client": None,
    "evalmill_scheduler.spec": ["SweepBudget"],
    "evalmill_scheduler.status": [
        *("CellSize", "CellStatus", "FailureGroup", "Obstacle", "Receipt", "Rerun", "RunCounts"),
        *("ShardStatus", "Spend", "SweepStatus", "SweepSummary", "WorkerStatus"),
    ],
}
# Of these classes the manual shows only some members. The rest are for evalmill's own use.
_MEMBERS = {
    "Budget": ["attempts", "dollars", "seconds", "tokens"],
    "BuiltLanguage": ["comment", "title"],
    "Grader": ["check", "check_cases", "grade", "run_script"],
    "GradingCache": ["close"],
    "Sandbox": [],
    "Stage": [],
    "Toolchain": [],
}
_MADE_BY_US = ("Sandbox", "Toolbox")


def python_facts():
    for path, names in _MODULES.items():
        module = importlib.import_module(path)
        for name in names or module.__all__:
            yield f"python {path}.{name}"
            value = getattr(module, name)
            ours = getattr(value, "__module__", "").startswith("evalmill")
            # How an enum is called is Python's to say.
            is_enum = isinstance(value, enum.EnumMeta)
            if ours and callable(value) and name not in _MADE_BY_US and not is_enum:
                yield from _parameters(f"{path}.{name}", value)
            if ours and inspect.isclass(value):
                yield from _members(f"{path}.{name}", value)
    for point in distribution("evalmill").entry_points:
        yield f"plugin {point.group} {point.name}"
        if point.group in ("evalmill.validators", "evalmill.strategies", "evalmill.selectors"):
            for option in list(inspect.signature(point.load()).parameters)[1:]:
                yield f"plugin {point.group} {point.name} option {option}"


def _members(title, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("evalmill")]
    names = {name for base in own for name in vars(base)}
    if issubclass(kind, BaseModel):
        names = set(kind.model_fields)
    elif dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for base in kind.__mro__[1:] if issubclass(kind, Exception) else ():
        yield f"python {title} is a {base.__name__}"
    for name in _MEMBERS.get(kind.__name__, names):
        if not name.startswith("_"):
            member = inspect.getattr_static(kind, name, None)
            assert name in names, f"{title}.{name} is gone"
            yield f"python {title}.{name}"
            if inspect.isfunction(member):
                yield from _parameters(f"{title}.{name}", member)


def _parameters(title, function):
    """What a call can rely on: each name, place and plain default, and that no more is required."""
    try:
        given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    except ValueError:
        return
    named = [p for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    kind = "async " * inspect.iscoroutinefunction(function)
    needed = ", ".join(p.name for p in named if p.default is p.empty)
    yield f"python {title} {kind}requires ({needed})"
    for place, each in enumerate(given):
        at = f" at {place}" if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else ""
        plain = isinstance(each.default, bool | int | float | str) and len(str(each.default)) < 40
        yield f"python {title} takes {each.name}{at}{f' = {each.default!r}' * plain}"


def command_facts():
    root = typer.main.get_command(build_app())
    for name, command in {"evalmill": root, **root.commands}.items():
        yield f"command {name}"
        needed = [each.opts[0] for each in command.params if each.required]
        yield f"command {name} requires ({', '.join(needed)})"
        for each in command.params:
            for spelling in (*each.opts, *each.secondary_opts):
                yield f"command {name} {spelling}"
            if each.envvar:
                yield f"command {name} {each.opts[0]} from {each.envvar}"
            if each.default is not None:
                yield f"command {name} {each.opts[0]} = {each.default}"
            for choice in _choices(each.type_descriptor.annotation):
                yield f"command {name} {each.opts[0]} may be {choice}"


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return annotation if isinstance(annotation, enum.EnumType) else ()


def sweep_facts():
    for table, schema in TABLES.items():
        for key, field in schema.model_fields.items():
            plain = isinstance(field.default, bool | int | float | str | tuple)
            yield f"sweep key {'.'.join((*table, key))}{f' = {field.default!r}' * plain}"
    for folder in ("sandbox", "harness", "scheduler", "workers", "cli"):
        for path in (ROOT / folder).rglob("*.py"):
            for name in re.findall(r'"(EVALMILL_[A-Z_]+|[A-Z_]+_OVERRIDE_PATH)"', path.read_text()):
                yield f"variable {name}"


def _keys(title, value):
    if isinstance(value, dict):
        for key, each in value.items():
            yield f"{title}.{key}"
            yield from _keys(f"{title}.{key}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _keys(f"{title}[]", each)


def _fetch(url):
    with urllib.request.urlopen(url) as response:
        return response.read().decode()


def _route_facts(cluster):
    described = json.loads(_fetch(f"{cluster.url}/openapi.json"))
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            yield f"route {method.upper()} {path}"
            for each in route.get("parameters", ()):
                yield f"route {method.upper()} {path} takes {each['name']}"
    for name, schema in described["components"]["schemas"].items():
        if "ValidationError" not in name:
            yield from (f"route schema {name}.{key}" for key in schema.get("properties", ()))


def _metric_facts(cluster):
    (worker,) = json.loads(_fetch(f"{cluster.url}/targets"))[0]["targets"]
    for address in (cluster.url, f"http://{worker}"):
        for family in text_string_to_metric_families(_fetch(f"{address}/metrics")):
            for sample in family.samples if family.name.startswith("evalmill_") else ():
                yield f"metric {family.type} {sample.name}{{{','.join(sorted(sample.labels))}}}"


def _command_run(cluster, title, *words):
    done = cluster.command(*words)
    yield f"exit {done.returncode} after {title}"
    if "--json" in words:
        yield from _keys(f"json {title}: ", json.loads(done.stdout))


def _file_facts(cluster):
    folder, run = cluster.folder, functools.partial(_command_run, cluster)
    whole, half = (stored.sweep_file(name, folder) for name in ("finished", "half-done"))
    yield from run("report", "report", whole, "--json")
    yield from run("report on a missing file", "report", "missing.db")
    yield from run("compare", "compare", whole, "--json")
    yield from run("compare with runs missing", "compare", whole, half, "--fail-if-worse")
    yield from run("review", "review", stored.waiting_checkpoint(folder), "--json")
    yield from run("doctor", "doctor", "--sandbox", "local", "--json")
    for name, status in (("right", "pass"), ("wrong", "fail")):
        result = {"solution": "", "base_status": status, "plus_status": status}
        results = {"eval": {f"T/{number}": [result] for number in range(30)}}
        (folder / f"{name}.json").write_text(json.dumps(results))
        yield from run("import", "import", f"{name}.json", "--out", f"{name}.db")
    yield from run("compare with a loss", "compare", "right.db", "wrong.db", "--fail-if-worse")
    yield from run("grade", "grade", whole, "--sandbox", "local", "--verdicts", "verdicts.jsonl")
    sample = {"task_id": "Starter/0", "solution": ""}
    (folder / "pool.jsonl").write_text(f"{json.dumps(sample)}\n" * 2)
    choosing = ("--sandbox", "local", "--select", "agreement", "--verdicts", "chosen.jsonl")
    yield from run("grade --select", "grade", "pool.jsonl", *choosing, "--json")
    for title, text in {
        "grade --select --verdicts": (folder / "chosen.jsonl").read_text(),
        "grade --verdicts": (folder / "verdicts.jsonl").read_text(),
        "export": cluster.command("export", whole).stdout,
        "export samples": cluster.command("export", "right.db", "--format=evalplus-samples").stdout,
    }.items():
        yield from _keys(f"json {title}: ", json.loads(text.splitlines()[0]))
    header = cluster.command("export", whole, "--format", "csv").stdout.splitlines()[0]
    yield from (f"csv column {at} {name}" for at, name in enumerate(header.split(",")))


def _cluster_facts(cluster, model):
    toml, run = write_sweep_toml(cluster.folder), functools.partial(_command_run, cluster)
    yield from run("list with no scheduler", "list")
    cluster.start(workers=0)
    yield from run("submit", "submit", toml, "--json")
    sweep = cluster.client.submit(toml).id
    yield from run("list", "list", "--json")
    # A background job ignores Ctrl-C, and so would every process that it starts.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    watching = cluster.spawn("watch", [*EVALMILL, "watch", sweep])
    signal.signal(signal.SIGINT, before)
    until(lambda: "no_workers" in cluster.log("watch"), "watch to begin")
    watching.send_signal(signal.SIGINT)
    yield f"exit {watching.wait(60)} after Ctrl-C"
    yield from run("pause", "pause", sweep)
    yield from run("status of a paused sweep", "status", sweep, "--json")
    yield from run("resume", "resume", sweep)
    cluster.start_worker()
    yield from run("watch with a failed run", "watch", sweep, "--json")
    model.script = Script()
    yield from run("rerun", "rerun", sweep, "--json")
    yield from run("watch", "watch", sweep)
    yield from run("download", "download", sweep, "--json")
    yield from _route_facts(cluster)
    yield from _metric_facts(cluster)


def running_facts(folder):
    script = Script()

    def with_faults(request):
        return {0: Status(500), 1: Status(400)}.get(request.number) or script(request)

    with ScriptedModel(with_faults) as model, Cluster(folder) as cluster:
        cluster.register(model.url)
        yield from _cluster_facts(cluster, model)
        yield from _file_facts(cluster)


def static_facts():
    return {*python_facts(), *command_facts(), *sweep_facts()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        facts = static_facts() | set(running_facts(Path(name)))
    known = SNAPSHOT.read_text().splitlines()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted({*known, *facts})))
