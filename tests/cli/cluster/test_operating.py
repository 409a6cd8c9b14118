import json
import signal

import pytest

from evalmill.errors import EvalmillError, InputError
from evalmill_cli.cluster.display import foremost
from evalmill_scheduler.status import RunCounts, SweepSummary
from tests.support.cluster import Cluster, until
from tests.support.held_model import Held
from tests.support.in_process import evalmill
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, seeded_script, sweep_toml


def test_a_long_list_keeps_what_is_at_work_then_the_unfinished_then_the_newest():
    def summary(number, state="finished", running=0):
        runs = RunCounts(total=1, done=0, failed=0, running=running, waiting=0)
        named = {"id": str(number), "name": "", "created": ""}
        return SweepSummary(**named, state=state, runs=runs, seconds_left=None)

    sweeps = [summary(0, "running", 1), summary(1, "paused"), *map(summary, range(2, 9))]
    assert [[each.id for each in foremost(sweeps, most)] for most in (1, 4)] == [["0"], [*"0178"]]


@pytest.mark.slow
def test_a_cluster_is_steered_without_a_restart(tmp_path):
    need_program("bwrap")
    stuck = Held(seeded_script())
    stuck.hold()
    with (
        ScriptedModel(stuck) as old,
        ScriptedModel(seeded_script()) as new,
        Cluster(tmp_path, lease=10) as cluster,
    ):
        cluster.register(old.url, max_concurrent=1)
        client = cluster.start().client

        def command(*words):
            return json.loads(evalmill(*words, "--url", cluster.url, "--json").stdout)

        toml = sweep_toml(tmp_path, "gpu", name="v1.5", top="limit = 2")
        its_id = command("submit", toml, "--priority", 7)["id"]
        assert command("status", "v1.5")["priority"] == 7
        assert command("priority", its_id[:3], -2)["priority"] == -2
        assert command("rerun", "v1.5") == {"id": its_id, "runs": 0}
        assert client.submit(toml, priority=4).id == its_id
        assert [each["priority"] for each in command("list")] == [4]
        with pytest.raises(InputError, match="less than or equal to 1000"):
            client.set_priority(its_id, 10**30)
        until(lambda: stuck.waiting, "a request")

        cluster.endpoints.write_text("[[")
        with pytest.raises(InputError, match="not valid TOML"):
            client.reload()
        cluster.scheduler.send_signal(signal.SIGHUP)
        until(lambda: cluster.log("scheduler").count("stay as they were") == 2, "the refusal")
        cluster.endpoints.unlink()
        cluster.register(new.url)
        assert command("reload")["changed"] == ["gpu"]
        until(lambda: new.count, "a request to the new replica")
        with pytest.raises(EvalmillError, match="is running"):
            client.delete("v1.5")

        (file := cluster.data / f"{its_id}.db").rename(tmp_path / "moved.db")
        assert [each.cause for each in client.status("v1.5").obstacles] == ["damaged"]
        with pytest.raises(EvalmillError, match="is damaged"):
            client.submit(toml)
        until(lambda: not stuck.waiting, "the request to be dropped")
        (tmp_path / "moved.db").rename(file)
        client.resume("v1.5")
        assert len(outcomes(cluster.finish("v1.5"))) == 4
        assert command("delete", "v1.5")["runs"]["done"] == 4
        assert (client.sweeps(), list(cluster.data.glob("*.db*"))) == ([], [])
        assert client.submit(toml).new
