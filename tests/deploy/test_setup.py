import os
import stat

import pytest
import yaml

from evalmill_scheduler.protocol.endpoints import read_endpoints
from tests.deploy.checkout import Checkout

SECRETS = (
    *("EVALMILL_TOKEN", "EVALMILL_READ_TOKEN"),
    *("REDIS_PASSWORD", "VLLM_API_KEY", "GRAFANA_PASSWORD"),
)
VLLM = [{"targets": ["vllm:8000"], "labels": {"endpoint": "model"}}]


def set_up(root, *words, gpus=0, driver="580.65.06", check=True):
    checkout = Checkout(root)
    listing = root / "nvidia-smi"
    lines = (f"[ $1 = -L ] && echo 'GPU {n}: Any' || echo {driver}\n" for n in range(gpus))
    listing.write_text("#!/bin/sh\n" + "".join(lines))
    listing.chmod(0o755)
    path = {"PATH": f"{root}{os.pathsep}{os.environ['PATH']}"}
    return checkout, checkout.run("./setup.sh", *words, env=path, check=check)


def test_each_secret_is_new_long_and_private(tmp_path):
    made = [set_up(tmp_path / name) for name in "ab"]
    values = [checkout.settings[name] for checkout, _ in made for name in SECRETS]
    assert len(set(values)) == 10
    assert {len(value) for value in values} == {48}
    for checkout, done in made:
        assert stat.S_IMODE((checkout.folder / ".env").stat().st_mode) == 0o600
        files = checkout.folder.glob("config/*")
        public = done.stdout + done.stderr + "".join(path.read_text() for path in files)
        assert not any(value in public for value in values)


@pytest.mark.parametrize(
    ("gpus", "profile", "replicas", "concurrent"), [(0, "cpu", "1", 8), (4, "gpu", "4", 1024)]
)
def test_it_fits_the_machine(tmp_path, monkeypatch, gpus, profile, replicas, concurrent):
    checkout, _ = set_up(tmp_path, gpus=gpus)
    settings = checkout.settings
    assert (settings["COMPOSE_PROFILES"], settings["GPUS"]) == (profile, replicas)
    monkeypatch.setenv("VLLM_API_KEY", settings["VLLM_API_KEY"])
    (endpoint,) = read_endpoints(checkout.folder / "config/endpoints.toml").all
    assert (endpoint.key, endpoint.max_concurrent) == (settings["VLLM_API_KEY"], concurrent)


@pytest.mark.parametrize(("profile", "listed"), [("gpu", VLLM), ("cpu", None), ("none", None)])
def test_prometheus_is_sent_only_to_a_vllm_that_is_deployed(tmp_path, profile, listed):
    checkout, _ = set_up(tmp_path, profile)
    assert yaml.safe_load((checkout.folder / "config/vllm.yml").read_text()) == listed


@pytest.mark.parametrize(("driver", "warned"), [("575.57.08", True), ("580.65.06", False)])
def test_a_driver_too_old_for_vllm_is_named(tmp_path, driver, warned):
    _, done = set_up(tmp_path, gpus=2, driver=driver)
    assert ("version 575, and vLLM's image needs 580" in done.stderr) == warned == bool(done.stderr)


def test_the_settings_of_the_first_release_are_carried_over(tmp_path):
    checkout = Checkout(tmp_path)
    (checkout.folder / ".env").write_text("COMPOSE_PROFILES=gpu\nEVALMILL_TOKEN=kept")
    (checkout.folder / "endpoints.toml").write_text("# Mine.")
    checkout.run("./setup.sh")
    settings, config = checkout.settings, checkout.folder / "config"
    assert len(settings.pop("EVALMILL_READ_TOKEN")) == 48
    assert settings == {"COMPOSE_PROFILES": "gpu", "EVALMILL_TOKEN": "kept"}
    assert (config / "endpoints.toml").read_text() == "# Mine."
    assert yaml.safe_load((config / "vllm.yml").read_text()) == VLLM


def test_a_second_run_changes_no_secret(tmp_path):
    checkout, _ = set_up(tmp_path, "gpu", "owner/model-7B")
    before = checkout.settings
    again = checkout.run("./setup.sh", check=False)
    assert (again.returncode, checkout.settings) == (2, before)
    assert ".env exists" in again.stderr
    assert before["MODEL"] == "owner/model-7B"


@pytest.mark.parametrize(
    "words", [["owner/model"], ["gpu", "a b"], ["gpu", "a\nB=1"], ["gpu", "m", "--dtype"]]
)
def test_wrong_words_are_refused_and_nothing_is_written(tmp_path, words):
    checkout, done = set_up(tmp_path, *words, check=False)
    assert done.returncode == 2
    assert done.stderr
    assert not (checkout.folder / ".env").exists()
