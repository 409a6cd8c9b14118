"""The committed dashboards, and their queries as Grafana would send them."""

import json
import re
import subprocess

import yaml

from tests.support.needs import ROOT, need_program

FOLDER = ROOT / "dashboards"
NAMES = ("sweep", "cluster", "vllm")


def board(name):
    return json.loads((FOLDER / "json" / f"{name}.json").read_text())


def panels(name):
    return [panel for panel in board(name)["panels"] if panel["type"] != "row"]


def panel(name, title):
    (found,) = (each for each in panels(name) if each["title"] == title)
    return found


def filled(query, **values):
    usual = {"__rate_interval": "1m", "__range": "1h", "model": ".*", "server": ".*"}
    for name, value in (usual | values).items():
        query = query.replace(f"${name}", value)
    assert "$" not in query
    return query


def offered(prometheus, name, at, **values):
    """Each variable's values in order, by the steps that Grafana takes for a query_result."""
    found = {}
    for variable in board(name)["templating"]["list"]:
        query = filled(re.fullmatch(r"query_result\((.+)\)", variable["query"])[1], **values)
        lines = [
            "{{{}}} {} {}".format(
                ",".join(f'{label}="{value}"' for label, value in each["metric"].items()),
                *reversed(each["value"]),
            )
            for each in prometheus.ask("query", query=query, time=at)["result"]
        ]
        options = [re.search(variable["regex"][1:-1], line)[1] for line in lines]
        found[variable["name"]] = {0: options, 1: sorted(options)}[variable["sort"]]
    return found


def promtool(*words, given=None):
    command = [need_program("promtool"), *map(str, words)]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def expect(folder, series, answers, at="5m"):
    """Have promtool evaluate each query. The series last five minutes, with steps of 15 s."""
    checks = [
        {
            "expr": filled(query, sweep="s"),
            "eval_time": at,
            "exp_samples": [{"labels": key, "value": value} for key, value in samples.items()],
        }
        for query, samples in answers.items()
    ]
    inputs = [{"series": name, "values": f"{values}x20"} for name, values in series.items()]
    case = {"interval": "15s", "input_series": inputs, "promql_expr_test": checks}
    (folder / "case.yml").write_text(yaml.safe_dump({"tests": [case]}))
    promtool("test", "rules", folder / "case.yml")
