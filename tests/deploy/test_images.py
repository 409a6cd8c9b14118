import json

import pytest

from tests.support.needs import shared_file

# Whichever test is first waits for the images to be built.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

IMPORT_EVERYTHING = """
import importlib, pkgutil
for name in ("evalmill_sandbox", "evalmill", "evalmill_scheduler", "evalmill_workers"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if ".runner." not in module.name:
            importlib.import_module(module.name)
print("imported")
"""
LOAD_DATASETS = """
from evalmill.benchmarks import load_benchmark
print([len(load_benchmark(name).problems) for name in ("humaneval+", "mbpp+")])
"""


def python_in(checkout, service, program, *flags):
    words = ("run", "--rm", "--no-deps", "-T", "--entrypoint", "python", *flags, service)
    return checkout.compose(*words, "-c", program).stdout.strip()


def test_the_trimmed_packages_are_enough_for_every_module(running):
    assert python_in(running.checkout, "worker", IMPORT_EVERYTHING) == "imported"


def test_the_scheduler_can_load_both_datasets(running):
    flags = []
    for variable, name in (("HUMANEVAL", "HumanEvalPlus"), ("MBPP", "MbppPlus")):
        path = shared_file(f"data/{name}.jsonl.gz")
        flags += ["-v", f"{path}:/{path.name}:ro", "-e", f"{variable}_OVERRIDE_PATH=/{path.name}"]
    assert python_in(running.checkout, "scheduler", LOAD_DATASETS, *flags) == "[164, 378]"


def test_a_user_such_as_grafanas_can_read_what_is_mounted_for_it(running):
    """Grafana itself is never started, so the base image reads with its user and mounts."""
    config = running.checkout.compose("config", "--format", "json").stdout
    services = json.loads(config)["services"]
    assert "readable" in services["grafana"]["depends_on"]
    binds = [each for each in services["grafana"]["volumes"] if each["type"] == "bind"]
    read = running.engine.containers.run(
        services["readable"]["image"],
        ["grep", "-rl", "evalmill", *(each["target"] for each in binds)],
        user="472",
        volumes=[f"{each['source']}:{each['target']}:ro" for each in binds],
        network_mode="none",
        remove=True,
    )
    assert len(read.splitlines()) == 5
