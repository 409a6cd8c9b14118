"""The committed dashboards, and their queries as Grafana would send them."""

import json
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


def promtool(*words, given=None):
    command = [need_program("promtool"), *map(str, words)]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def expect(folder, series, answers):
    """Have promtool evaluate each query after five minutes of these series, 15 s apart."""
    checks = [
        {
            "expr": filled(query),
            "eval_time": "5m",
            "exp_samples": [{"labels": key, "value": value} for key, value in samples.items()],
        }
        for query, samples in answers.items()
    ]
    inputs = [{"series": name, "values": f"{values}x20"} for name, values in series.items()]
    case = {"interval": "15s", "input_series": inputs, "promql_expr_test": checks}
    (folder / "case.yml").write_text(yaml.safe_dump({"tests": [case]}))
    promtool("test", "rules", folder / "case.yml")
