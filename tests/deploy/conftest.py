"""The images are built, and the stack is brought up, once for all the tests here."""

import sys
from contextlib import closing, suppress

import docker
import pytest
import yaml

from evalmill_sandbox.boxes.images import PUBLIC_BASE, STANDIN_BASE, ready_image
from evalmill_sandbox.environments import ENVIRONMENTS
from tests.deploy.checkout import Checkout
from tests.deploy.stack import SERVICES, Stack
from tests.support.cluster import free_port
from tests.support.held_model import Held
from tests.support.needs import need, need_docker
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import seeded_script


@pytest.fixture(scope="package")
def engine():
    need_docker()
    need(sys.platform == "linux", "Linux, where a test can listen on a network of containers")
    with closing(docker.from_env(timeout=300)) as client:
        yield client


@pytest.fixture(scope="package")
def built(engine, tmp_path_factory):
    """A checkout that is set up, and whose images are built."""
    checkout = Checkout(tmp_path_factory.mktemp("cluster"), source=True)
    checkout.compose("version")
    checkout.run("./setup.sh", "none")
    if not can_use_public_images(engine):
        for script in ("./standin-base.sh", "./standin-services.sh"):
            done = checkout.run(script, check=False)
            need(done.returncode == 0, f"stand-in images. {done.stderr}")
        checkout.set(**dict(line.split("=") for line in done.stdout.split()))
        checkout.run("./download-wheels.sh", "services", env={"PYTHON": sys.executable})
    checkout.set(
        SCHEDULER_IMAGE="evalmill-scheduler:test",
        WORKER_IMAGE="evalmill-worker:test",
        # From the same Dockerfile as Compose would build, and the other tests need it anyway.
        EVALMILL_SANDBOX_IMAGE=ready_image(engine.api, ENVIRONMENTS["python"].recipe, print),
    )
    # One after the other: without BuildKit, two at once would each build the shared stages.
    for service in ("scheduler", "worker"):
        checkout.compose("build", service)
    return checkout


def can_use_public_images(engine):
    if not engine.images.list(STANDIN_BASE):
        with suppress(docker.errors.APIError):
            return bool(engine.images.pull(PUBLIC_BASE))
    return False


@pytest.fixture(scope="package")
def running(engine, built):
    ports = {name: free_port() for name in ("API_PORT", "REDIS_PORT", "PROMETHEUS_PORT")}
    built.set(**ports, EVALMILL_RUNS=8, EVALMILL_JOBS=1, EVALMILL_LEASE_SECONDS=5)
    try:
        built.compose("create", "prometheus")
        network = engine.networks.get(f"{built.project}_default")
        gateway = network.attrs["IPAM"]["Config"][0]["Gateway"]
        built.set(BIND_WORKERS=gateway)
        key = built.settings["VLLM_API_KEY"]
        with ScriptedModel(Held(seeded_script()), host=gateway, api_key=key) as model:
            stand_in_for_the_model(built.folder, model)
            started = built.compose("up", "--detach", "--wait", *SERVICES, check=False)
            assert started.returncode == 0, started.stderr + built.compose("logs").stdout
            stack = Stack(built, engine, network, model)
            with stack.client:
                yield stack
    finally:
        built.compose("down", "--volumes", "--timeout", 0)


def stand_in_for_the_model(folder, model):
    endpoints = folder / "config/endpoints.toml"
    endpoints.write_text(endpoints.read_text().replace(":8000/", f":{model.port}/"))
    # The name of a service that is absent, as vLLM is, must not be looked up anywhere else.
    names = {"extra_hosts": {"model": model.host}, "dns": "127.0.0.1"}
    services = {service: dict(names) for service in SERVICES}
    (folder / "compose.override.yaml").write_text(yaml.safe_dump({"services": services}))


@pytest.fixture(scope="package")
def undisturbed(running):
    """The runs and verdicts of a sweep on the stack as it came up, with one worker."""
    running.wait_for_workers(1)
    found = running.finish(running.client.submit(running.sweep()).id)
    assert len(found) == 48
    assert {degraded for _, degraded, *_ in found.values()} == {True, False}
    return found


@pytest.fixture
def stack(running, undisturbed):
    yield running
    running.held.release()
