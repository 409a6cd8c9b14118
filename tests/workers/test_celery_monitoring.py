"""With the switch, Celery's own tools see a worker and its tasks."""

import json
import subprocess
import sys

import pytest
from celery import Celery

pytestmark = pytest.mark.slow


def inspect(cluster, seconds, *flags):
    argv = [sys.executable, "-m", "celery", "-b", cluster.env["EVALMILL_REDIS_URL"], "inspect"]
    argv += ["active", "--json", "--timeout", str(seconds), *flags]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def test_celery_inspect_lists_the_runs_and_events_tell_of_their_end(sweep, cluster):
    sweep.begin(1, "--celery-monitoring")
    (worker,) = cluster.client.workers()
    # Told whom to ask, it returns with the reply and does not sit out its timeout.
    node = f"evalmill@{worker.id}"
    active = json.loads(inspect(cluster, 120, "--destination", node).stdout)[node]
    assert {(task["name"], task["args"][0].rpartition(":")[0]) for task in active} == {
        ("evalmill.run", sweep.id)
    }

    # Flower is built on these events.
    seen = set()

    def hear(event):
        seen.add(event["type"])
        sweep.dam.open()
        receiver.should_stop = {"worker-heartbeat", "task-succeeded"} <= seen

    app = Celery(broker=cluster.env["EVALMILL_REDIS_URL"], set_as_current=False)
    with app, app.connection_for_read() as connection:
        receiver = app.events.Receiver(connection, handlers={"*": hear})
        receiver.capture(timeout=120)
    assert {"worker-heartbeat", "task-succeeded"} <= seen
    sweep.ends_undisturbed(repeats=0)


def test_without_the_switch_a_worker_takes_no_orders_through_celery(sweep, cluster):
    sweep.begin()
    # With no subscriber, no reply can come however long it waits.
    assert cluster.store.pubsub_numpat() == 0
    assert "No nodes replied" in inspect(cluster, 1).stderr
