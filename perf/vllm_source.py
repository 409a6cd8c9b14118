"""Check what evalmill relies on against the source of the pinned vLLM, which is read, never run.

    pip download --no-deps --only-binary :all: vllm==VERSION -d /tmp/vllm
    python perf/vllm_source.py /tmp/vllm/*.whl

The names come from our own client, command line, dashboards and Compose files. Exits 1 on a miss.
"""

import argparse
import ast
import functools
import json
import re
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from evalmill.errors import ContextOverflow
from evalmill.model import RequestRefused, connection, dialects, requests
from evalmill.model.address import parse_address
from evalmill.model.refusals import fault_for
from evalmill.settings import ModelSettings, Terms
from evalmill_cli.serve.gpu import VLLM_MODULE, vllm_arguments
from evalmill_cli.serve.launch import KEY_VARIABLE, ServeOptions

ROOT = Path(__file__).resolve().parents[1]
Checks = Iterator[tuple[str, bool]]

REPLY_FIELDS = {
    "ChatCompletionResponse": ("choices", "usage"),
    "ChatCompletionResponseChoice": ("message", "finish_reason"),
    "ChatMessage": ("content", "reasoning"),
    "ChatCompletionResponseStreamChoice": ("delta", "finish_reason", "stop_reason"),
    "DeltaMessage": ("content", "reasoning"),
    "CompletionResponse": ("choices", "usage"),
    "CompletionResponseChoice": ("text", "finish_reason"),
    "UsageInfo": ("prompt_tokens", "completion_tokens"),
    "ModelList": ("data",),
    "ModelCard": ("id", "root", "max_model_len", "owned_by"),
    "ErrorResponse": ("error",),
    "ErrorInfo": ("message", "type"),
}
# The functions that refuse a request for its length. Every such error must read as an overflow.
LENGTH_CHECKS = {
    "renderers/params.py": ("_text_len_check", "_token_len_check"),
    "v1/engine/input_processor.py": ("_validate_prompt_len",),
    "entrypoints/serve/utils/api_utils.py": ("get_max_tokens",),
}
SUFFIXES = {"gauge": [""], "counter": ["_total"], "histogram": ["_bucket", "_sum", "_count"]}


class Source:
    def __init__(self, wheel: Path) -> None:
        self.version = wheel.name.split("-")[1]
        self._wheel = zipfile.ZipFile(wheel)
        self.paths = [name.removeprefix("vllm/") for name in self._wheel.namelist()]

    def text(self, path: str) -> str:
        return self._wheel.read(f"vllm/{path}").decode()

    def nodes(self, path: str) -> Iterator[ast.AST]:
        return ast.walk(ast.parse(self.text(path)))

    def fields(self, class_name: str) -> set[str]:
        return self._fields.get(class_name, set())

    @functools.cached_property
    def _fields(self) -> dict[str, set[str]]:
        wanted = r"entrypoints/((openai|serve/engine|generate/base)/.*protocol|.*cli_args)\.py"
        return {
            node.name: {ast.unparse(f.target) for f in node.body if isinstance(f, ast.AnnAssign)}
            for path in self.paths
            if re.fullmatch(wanted, path)
            for node in self.nodes(path)
            if isinstance(node, ast.ClassDef)
        }

    def setting(self, name: str) -> str:
        found = re.search(rf"^    {name}: [^=]+= (\S+)", self.text("envs.py"), re.MULTILINE)
        return found[1] if found else ""


def vllm_services() -> Iterator[dict]:
    for path in sorted((ROOT / "deploy").glob("*compose*.y*ml")):
        for service in yaml.load(path.read_text(), yaml.BaseLoader).get("services", {}).values():
            if "vllm/vllm-openai" in service.get("image", ""):
                yield service


def version(source: Source) -> Checks:
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    yield "the pin in pyproject.toml", extras["vllm"] == [f"vllm=={source.version}"]
    for service in vllm_services():
        yield f"the image {service['image']}", source.version in service["image"]


def flags(source: Source) -> Checks:
    known = set(re.findall(r'add_argument\(\s*"(--[\w-]+)"', source.text("engine/arg_utils.py")))
    frontend = source.fields("BaseFrontendArgs") | source.fields("FrontendArgs")
    known |= {f"--{name.replace('_', '-')}" for name in frontend}
    commands = [vllm_arguments(ServeOptions("model", context=1, slots=1))]
    commands += [service.get("command", "") for service in vllm_services()]
    for flag in sorted(set(re.findall(r"--[a-z][\w-]+", str(commands)))):
        yield flag, flag in known
    entry = VLLM_MODULE.removeprefix("vllm.").replace(".", "/") + ".py"
    yield f"python -m {VLLM_MODULE}", '__name__ == "__main__"' in source.text(entry)
    yield KEY_VARIABLE, bool(source.setting(KEY_VARIABLE))


def request_fields(source: Source) -> Checks:
    for api, name in (("chat", "ChatCompletionRequest"), ("completions", "CompletionRequest")):
        # vLLM ignores a field that it does not know, so no live test would show one.
        settings = ModelSettings(name="m", api=api, stop=("x",))
        for field in requests.request_body(settings, Terms("vllm"), "p", 0):
            yield f"{name}.{field}", field in source.fields(name)
    most_stops = int(source.setting("VLLM_MAX_STOP_STRINGS"))
    yield f"{requests.SERVER_STOP_LIMIT} stop strings", most_stops >= requests.SERVER_STOP_LIMIT
    least_top_k = re.search(r"if self.top_k < (-?\d+):\s+raise", source.text("sampling_params.py"))
    top_k = dialects.NEUTRAL_SAMPLING["top_k"]
    yield f"top_k = {top_k}", bool(least_top_k) and int(least_top_k[1]) <= top_k
    idle_seconds = int(source.setting("VLLM_HTTP_TIMEOUT_KEEP_ALIVE"))
    yield "we drop an idle connection first", idle_seconds > connection.KEEPALIVE_SECONDS


def replies(source: Source) -> Checks:
    for name, fields in REPLY_FIELDS.items():
        for field in fields:
            yield f"{name}.{field}", field in source.fields(name)
    listed = re.search(r"FINISH_REASON_STRINGS = (\(.*?\))", source.text("v1/engine/__init__.py"))
    reasons = set(ast.literal_eval(listed[1])) if listed else set()
    handled = {"stop", "length", "repetition", "abort", "error"}
    yield f"the finish reasons are {', '.join(sorted(handled))}", reasons == handled


def errors(source: Source) -> Checks:
    def our_reading(status: int, message: str) -> Exception:
        body = json.dumps({"error": {"message": message}}).encode()
        return fault_for(status, {}, body, parse_address("http://localhost"))

    for path, functions in LENGTH_CHECKS.items():
        for function in functions:
            messages = [
                message
                for node in source.nodes(path)
                if isinstance(node, ast.FunctionDef) and node.name == function
                for message in raised(node)
                if "length" in message
            ]
            overflows = [isinstance(our_reading(400, m), ContextOverflow) for m in messages]
            yield f"{function} reads as an overflow", bool(overflows) and all(overflows)

    refusals = raised(ast.parse(source.text("renderers/params.py")))
    too_many = [text.replace("1", "max_tokens", 1) for text in refusals if "fewer output" in text]
    advice = [str(our_reading(400, text)) for text in too_many]
    yield "too high a max_tokens is no overflow", any("Lower `max_tokens`" in a for a in advice)

    serving = source.nodes("entrypoints/serve/engine/serving.py")
    texts = [words(node) for node in serving if isinstance(node, ast.JoinedStr)]
    faults = [our_reading(404, text) for text in texts if text.startswith("The model")]
    missing = [isinstance(fault, RequestRefused) and fault.model_missing for fault in faults]
    yield "an unknown model is recognised", bool(missing) and all(missing)

    refusals = raised(ast.parse(source.text("renderers/hf.py")))
    advice = [str(our_reading(400, text)) for text in refusals if "does not define one" in text]
    yield "a base model is sent to completions", any('api = "completions"' in a for a in advice)


def raised(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call) and node.exc.args:
            yield words(node.exc.args[0])


def words(node: ast.AST) -> str:
    """A string as it would read, with 1 for whatever is filled in."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(words, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "1"


def metrics(source: Source) -> Checks:
    loggers = source.text("v1/metrics/loggers.py")
    declared = re.findall(r'_(gauge|counter|histogram)_cls\(\s*name="(vllm:\w+)"', loggers)
    series = {name + suffix for kind, name in declared for suffix in SUFFIXES[kind]}
    files = [p for p in (ROOT / "dashboards").rglob("*") if p.suffix in (".json", ".yml", ".yaml")]
    used = {name for path in files for name in re.findall(r"\bvllm:[a-z]\w+", path.read_text())}
    yield "the dashboards use vLLM's metrics", bool(used)
    for name in sorted(used):
        yield name, name in series
    yield "the label model_name", 'labelnames = ["model_name"' in loggers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--verbose", action="store_true", help="print every check")
    options = parser.parse_args()
    source = Source(options.wheel)
    print(f"| vLLM {source.version} | Checked | Missed |\n|---|---|---|")
    failed = False
    for group in (version, flags, request_fields, replies, errors, metrics):
        checks = dict(group(source))
        misses = [name for name, holds in checks.items() if not holds]
        checked = ", ".join(checks) if options.verbose else len(checks)
        print(f"| {group.__name__} | {checked} | {', '.join(misses) or 'none'} |")
        failed |= bool(misses)
    sys.exit(failed)


if __name__ == "__main__":
    main()
