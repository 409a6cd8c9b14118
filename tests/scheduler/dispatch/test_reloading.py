import pytest

from evalmill.errors import InputError
from evalmill_scheduler.dispatch.reloading import reload_endpoints
from evalmill_scheduler.protocol.endpoints import read_endpoints
from evalmill_scheduler.protocol.messages import Released
from tests.support.memory_cluster import finished, replied

URL = "http://gpu.invalid/v1"


def table(name="gpu", urls=(URL,), limit=2):
    return f'[[endpoint]]\nname = "{name}"\nurls = {list(urls)}\nmax_concurrent = {limit}\n'


@pytest.fixture
def reload(cluster):
    (path := cluster.folder / "endpoints.toml").write_text(table())
    cluster.restart(read_endpoints(path))

    def with_text(text):
        path.write_text(text)
        done = reload_endpoints(cluster.scheduler)
        cluster.run(2)
        return {what: names for what, names in done if names}

    return with_text


def test_a_running_sweep_gets_the_new_replicas_and_limit(cluster, reload):
    cluster.submit("a", problems=40)
    worker = cluster.join(capacity=100)
    assert (reload(table()), cluster.status("a").runs.running) == ({}, 2 * 2 + 4)
    urls = (URL, "http://second.invalid/v1")
    more = table(urls=urls, limit=10) + table("new", ["http://new.invalid/v1"])
    assert reload(more) == {"added": ["new"], "changed": ["gpu"]}
    assert (worker.reply.endpoints[0].urls, cluster.status("a").runs.running) == (urls, 2 * 10 + 4)


@pytest.mark.parametrize(
    ("text", "told"), [("[[", "not valid TOML"), (table(limit=0), "max_concurrent"), ("", "must")]
)
def test_a_file_with_a_fault_changes_nothing(cluster, reload, text, told):
    before = cluster.scheduler.endpoints
    with pytest.raises(InputError, match=f"{told}.* stay as they were"):
        reload(text)
    assert cluster.scheduler.endpoints is before


def test_a_sweep_whose_endpoint_goes_waits_for_it_and_loses_nothing(cluster, reload):
    cluster.submit("a", problems=20)
    worker = cluster.join(capacity=2)
    done, handed_back = worker.take()
    changes = reload(table("other", ["http://other.invalid/v1"]))
    assert changes == {"added": ["other"], "removed": ["gpu"], "stranded": ["a"]}
    assert (cluster.link.tickets, worker.reply.halted) == ({}, ("a",))
    worker.send(replied(done), finished(done), Released(handed_back.id))
    cluster.run(2)
    assert (cluster.causes("a"), worker.take()) == (["endpoint_removed"], [])
    reload(table())
    assert len(cluster.finish("a", worker)) == 19


@pytest.mark.parametrize("loaded", [True, False])
def test_only_an_endpoint_with_runs_left_strands_a_sweep(cluster, reload, loaded):
    other = table("other", ["http://other.invalid/v1"])
    reload(table() + other)
    models = "".join(f"[[model]]\nname = '{at}'\nendpoint = '{at}'\n" for at in ("gpu", "other"))
    cluster.submit("a", 1, f'benchmark = "toy"\n{models}')
    worker = cluster.join()
    for ticket in worker.take():
        worker.send(
            finished(ticket) if ticket.routes[""].endpoint == "gpu" else Released(ticket.id)
        )
    with cluster.data.locked("a") as sweep:
        sweep.pause()
    cluster.run(2)
    if not loaded:
        cluster.scheduler.catalogue._unload_all_but(0)
    assert ("a" in cluster.scheduler.catalogue.loaded) == loaded
    assert reload(other) == {"removed": ["gpu"]}
    assert reload(table())["stranded"] == ["a"]


def test_a_sweep_that_gave_a_url_follows_it_to_a_new_name(cluster, reload):
    cluster.submit("a", 20, f'benchmark = "toy"\n[model]\nname = "m"\nurl = "{URL}"')
    worker = cluster.join(capacity=2)
    worker.take()
    assert reload(table("renamed")) == {"added": ["renamed"], "removed": ["gpu"]}
    worker.work()
    later = cluster.finish("a", worker)
    assert [ticket.routes[""].endpoint for ticket in later] == ["renamed"] * 18
