"""Workers as separate hosts on a private network."""

from collections import Counter

import pytest

from evalmill_sandbox.boxes.owners import PLACE_LABEL
from tests.deploy.checkout import Checkout
from tests.support.cluster import free_port
from tests.support.seeded_model import attempts_in

# Whichever test is first waits for the images to be built.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def busy_worker(stack):
    """A sweep in which every run on a worker awaits its reply, and one of the two workers."""
    stack.scale(2)
    sweep = stack.submit(hold_after=30)
    workers = stack.containers("worker")
    stack.until(lambda: list(map(stack.runs_on, workers)) == [8, 8], "two full workers")
    stack.until(lambda: stack.held.waiting == 16, "sixteen open requests")
    stack.until(lambda: stack.client.status(sweep).spend.attempts == 30, "the replies to be kept")
    return sweep, workers[0]


def repeated(stack):
    asked = Counter((request.prompt, request.seed) for request in stack.model.requests)
    return asked.total() - len(asked)


def test_a_worker_is_cut_off_and_comes_back_after_its_lease_lapsed(stack, undisturbed):
    sweep, worker = busy_worker(stack)
    started = worker.attrs["State"]["StartedAt"]
    stack.network.disconnect(worker)
    try:
        stack.until(lambda: stack.runs_on(worker) is None, "the worker to be missed")
        lapsed = f'evalmill_redeliveries_total{{sweep="{sweep}"}}'
        stack.until(lambda: (stack.prometheus.value(lapsed) or 0) >= 8, "its leases to lapse")
    finally:
        stack.network.connect(worker)
    stack.until(lambda: stack.runs_on(worker), "the worker to take runs again")
    assert stack.finish(sweep) == undisturbed
    assert stack.client.status(sweep).spend.attempts == attempts_in(undisturbed)
    assert repeated(stack) == 8
    worker.reload()
    assert worker.attrs["State"]["StartedAt"] == started


def test_a_worker_container_is_killed(stack, undisturbed):
    sweep, worker = busy_worker(stack)
    # Its sandboxes are labelled with its pid namespace.
    namespace = worker.exec_run(["stat", "-Lc", "%i", "/proc/self/ns/pid"]).output.decode().strip()

    def sandboxes():
        every = stack.engine.api.containers(all=True, filters={"label": PLACE_LABEL})
        return [each for each in every if each["Labels"][PLACE_LABEL].endswith(f"/{namespace}")]

    assert sandboxes()
    worker.kill()
    assert stack.finish(sweep) == undisturbed
    assert stack.client.status(sweep).spend.attempts == attempts_in(undisturbed)
    assert repeated(stack) == 8
    stack.until(lambda: not sandboxes(), "its sandboxes to go")


def test_the_second_file_adds_a_machine_on_another_network(stack, undisturbed, tmp_path):
    stack.scale(0)
    machine, cluster, port = Checkout(tmp_path), stack.checkout.settings, free_port()
    address = cluster["BIND_WORKERS"]
    url = f"redis://:{cluster['REDIS_PASSWORD']}@{address}:{cluster['REDIS_PORT']}/0"
    machine.set(
        COMPOSE_FILE="compose.worker.yaml",
        EVALMILL_REDIS_URL=url,
        CLUSTER_ADDRESS=address,
        WORKER_ADDRESS=address,
        METRICS_PORT=port,
        **{name: cluster[name] for name in ("WORKER_IMAGE", "EVALMILL_SANDBOX_IMAGE")},
    )
    try:
        machine.compose("up", "--detach")
        stack.wait_for_workers(1)
        assert stack.finish(stack.client.submit(stack.sweep()).id) == undisturbed
        graded = f'evalmill_run_duration_seconds_count{{instance="{address}:{port}"}}'
        stack.until(lambda: stack.prometheus.value(graded) == 48, "its metrics")
    finally:
        machine.compose("down", "--volumes", "--timeout", 5)
