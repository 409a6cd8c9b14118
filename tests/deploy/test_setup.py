import os
import stat

import pytest

from evalmill_scheduler.protocol.endpoints import read_endpoints
from tests.deploy.checkout import Checkout

SECRETS = ("EVALMILL_TOKEN", "REDIS_PASSWORD", "VLLM_API_KEY", "GRAFANA_PASSWORD")


def set_up(root, *words, gpus=0, check=True):
    checkout = Checkout(root)
    listing = root / "nvidia-smi"
    listing.write_text("#!/bin/sh\n" + "".join(f"echo 'GPU {n}: Any'\n" for n in range(gpus)))
    listing.chmod(0o755)
    path = {"PATH": f"{root}{os.pathsep}{os.environ['PATH']}"}
    return checkout, checkout.run("./setup.sh", *words, env=path, check=check)


def test_each_secret_is_new_long_and_private(tmp_path):
    made = [set_up(tmp_path / name) for name in "ab"]
    values = [checkout.settings[name] for checkout, _ in made for name in SECRETS]
    assert len(set(values)) == 8
    assert {len(value) for value in values} == {48}
    for checkout, done in made:
        assert stat.S_IMODE((checkout.folder / ".env").stat().st_mode) == 0o600
        public = done.stdout + done.stderr + (checkout.folder / "endpoints.toml").read_text()
        assert not any(value in public for value in values)


@pytest.mark.parametrize(
    ("gpus", "profile", "replicas", "concurrent"), [(0, "cpu", "1", 8), (4, "gpu", "4", 1024)]
)
def test_it_fits_the_machine(tmp_path, monkeypatch, gpus, profile, replicas, concurrent):
    checkout, _ = set_up(tmp_path, gpus=gpus)
    settings = checkout.settings
    assert (settings["COMPOSE_PROFILES"], settings["GPUS"]) == (profile, replicas)
    monkeypatch.setenv("VLLM_API_KEY", settings["VLLM_API_KEY"])
    (endpoint,) = read_endpoints(checkout.folder / "endpoints.toml").all
    assert (endpoint.key, endpoint.max_concurrent) == (settings["VLLM_API_KEY"], concurrent)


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
