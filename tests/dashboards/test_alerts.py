from pathlib import Path

import yaml

from tests.dashboards.boards import FOLDER, promtool
from tests.support.needs import ROOT

CASES = Path(__file__).with_name("alert_cases.yml")


def alerts():
    (group,) = yaml.safe_load((FOLDER / "prometheus/alerts.yml").read_text())["groups"]
    return {rule["alert"] for rule in group["rules"]}


def test_promtool_accepts_the_config_and_its_rules():
    promtool("check", "config", "--lint=all", "--lint-fatal", FOLDER / "prometheus/prometheus.yml")


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", CASES)


def test_each_alert_has_a_case_that_fires_and_one_that_does_not():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == alerts()
    assert {check["alertname"] for check in checks if "exp_alerts" not in check} == alerts()


def test_the_manual_lists_each_alert():
    manual = (ROOT / "docs/metrics.md").read_text()
    assert [name for name in alerts() if f"| `{name}` |" not in manual] == []
