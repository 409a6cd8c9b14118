import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from tests.deploy.checkout import Checkout
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow

SERVICES = {"redis", "scheduler", "sandbox", "worker", "readable", "prometheus", "grafana"}


def services_of(checkout, *words):
    return json.loads(checkout.compose(*words, "config", "--format", "json").stdout)["services"]


def addresses(services):
    return {
        name: port["host_ip"] for name, its in services.items() for port in its.get("ports", ())
    }


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.run("./setup.sh", "none")
    return checkout


@pytest.mark.parametrize(
    ("profile", "more"), [("gpu", {"vllm"}), ("cpu", {"cpu-model"}), ("none", set())]
)
def test_each_profile_has_its_model_server(checkout, profile, more):
    checkout.set(COMPOSE_PROFILES=profile)
    assert set(services_of(checkout)) == SERVICES | more


def test_services_are_pinned_checked_restarted_and_on_loopback(checkout):
    services = services_of(checkout, "--profile", "*")
    assert services.pop("readable")["image"] == services["worker"]["build"]["args"]["BASE"]
    for name, service in services.items():
        tag = service["image"].rpartition(":")[2]
        assert re.match(r"v?\d+\.\d+\.\d+", tag), name
        assert "build" not in service or tag == version("evalmill"), name
        if name != "sandbox":
            assert service["healthcheck"]["test"], name
            assert service["restart"] == "unless-stopped", name
    assert set(addresses(services).values()) == {"127.0.0.1"}
    assert [name for name, its in services.items() if "docker.sock" in str(its)] == ["worker"]


def test_ports_open_only_as_far_as_asked(checkout):
    checkout.set(COMPOSE_PROFILES="gpu", BIND_USERS="192.0.2.1", BIND_WORKERS="192.0.2.2")
    assert addresses(services_of(checkout)) == {
        **dict.fromkeys(("scheduler", "grafana"), "192.0.2.1"),
        **dict.fromkeys(("redis", "vllm"), "192.0.2.2"),
        "prometheus": "127.0.0.1",
    }


@pytest.mark.parametrize(
    "secret", ["EVALMILL_TOKEN", "REDIS_PASSWORD", "VLLM_API_KEY", "GRAFANA_PASSWORD"]
)
def test_no_secret_has_a_default_or_is_on_a_command_line(checkout, secret):
    for service in services_of(checkout, "--profile", "*").values():
        assert checkout.settings[secret] not in str(
            [service["command"], service.get("healthcheck")]
        )
    checkout.set(**{secret: ""})
    done = checkout.compose("config", check=False)
    assert done.returncode
    assert secret in done.stderr
    assert "run ./setup.sh first" in done.stderr


def test_the_read_token_may_be_empty_and_older_settings_are_sent_to_setup(checkout):
    for token in (checkout.settings["EVALMILL_READ_TOKEN"], ""):
        checkout.set(EVALMILL_READ_TOKEN=token)
        assert services_of(checkout)["scheduler"]["environment"]["EVALMILL_READ_TOKEN"] == token
    env = checkout.folder / ".env"
    env.write_text(re.sub("EVALMILL_READ_TOKEN=.*", "", env.read_text()))
    assert "run ./setup.sh" in checkout.compose("config", check=False).stderr
    checkout.run("./setup.sh")
    checkout.compose("config")


def test_grafana_is_given_the_dashboards_where_it_looks_for_them(checkout):
    grafana = services_of(checkout)["grafana"]
    mounts = {
        each["target"]: ROOT / Path(each["source"]).relative_to(checkout.folder.parent)
        for each in grafana["volumes"]
        if each["type"] == "bind"
    }
    assert (mounts["/etc/grafana/provisioning/datasources"] / "evalmill.yaml").exists()
    provisioning = mounts["/etc/grafana/provisioning/dashboards"] / "evalmill.yaml"
    (provider,) = yaml.safe_load(provisioning.read_text())["providers"]
    assert len(list(mounts[provider["options"]["path"]].glob("*.json"))) == 3
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounts[str(home.parent)] / home.name).exists()


def test_the_manual_lists_each_setting():
    files = "".join(path.read_text() for path in (ROOT / "deploy").glob("[cs]*.yaml"))
    used = re.findall(r"(?<!\$)\$\{(\w+)|^ +([A-Z_]+):$", files, re.MULTILINE)
    manual = (ROOT / "docs/deploy.md").read_text()
    assert {name for pair in used for name in pair if name and f"`{name}`" not in manual} == set()
