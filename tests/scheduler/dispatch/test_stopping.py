import gzip
import random
import shutil
import tomllib
from dataclasses import replace

import pytest

from evalmill import analysis
from evalmill.analysis.stops import stop_between
from evalmill.errors import InputError
from evalmill.statistics.sequence import DifferenceSequence
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Server, shuffled
from evalmill_scheduler.dispatch.cards import read_card
from evalmill_scheduler.dispatch.planning import write_plan
from evalmill_scheduler.protocol.endpoints import Endpoint, Endpoints
from evalmill_scheduler.protocol.messages import Failed, Released
from evalmill_scheduler.spec import Submission, read_submission, resolve
from evalmill_scheduler.spec.assignments import parse_assignment
from tests.support.memory_cluster import finished, replied
from tests.support.needs import ROOT
from tests.support.scripted_model import ScriptedModel
from tests.support.sweep_text import benchmark_text

SIZE = 200
ORDER = shuffled(0, "toy", (f"T/{number}" for number in range(SIZE)))
PLACE = {problem: place for place, problem in enumerate(ORDER)}
# Whether a model solves the problem at a place of the order.
SOLVES = {
    "old": lambda place: place % 2,
    "twin": lambda place: place % 2,
    "good": lambda place: place % 2 or place % 4 == 0,
    "best": lambda place: True,
    "bad": lambda place: False,
}


def toml(*models, stop="[stop]", top='benchmark = "toy"'):
    servers = ["gpu", *["other"] * len(models)]
    tables = (
        f'[[model]]\nname = "{m}"\nendpoint = "{e}"\n'
        for m, e in zip(models, servers, strict=False)
    )
    return f"{top}\n{''.join(tables)}{stop}\n"


def model_of(ticket):
    return ticket.routes[""].settings.name


def place_of(ticket):
    return PLACE[ticket.run.split(":")[1]]


def letters(ticket):
    return "P" if SOLVES[model_of(ticket)](place_of(ticket)) else "w"


def needed(own, other, comparisons=1, margin=None):
    sequence = DifferenceSequence(0.05 / comparisons, margin)
    while not sequence.decision:
        difference = SOLVES[own](sequence.problems) - SOLVES[other](sequence.problems)
        sequence.add(difference, difference)
    return sequence.problems


def restart(cluster):
    """These workers send no batch twice, so they count theirs from the start again."""
    cluster.restart()
    cluster.link.replies.clear()
    for worker in cluster.workers:
        worker.sent = 0


def plan(cluster, text, name="a"):
    """As `run` does it: from a TOML on the disk, while no scheduler has the file."""
    cluster.scheduler.close()
    for benchmark, prefix in (("toy", "T"), ("second", "T")):
        (cluster.folder / benchmark).write_text(benchmark_text(prefix, SIZE))
    (path := cluster.folder / f"{name}.toml").write_text(text)
    sweep = resolve(submission := read_submission(path))
    servers = [{"": Server(cell.servers[""], "weights")} for cell in sweep.cells]
    write_plan(cluster.path(name), submission, sweep, servers)
    restart(cluster)
    return sweep


@pytest.fixture
def worker(cluster):
    return cluster.join(capacity=600)


def drive(cluster, worker, end=None, name="a"):
    """`end` gives the event that ends a ticket's run, or None to leave it in the worker."""
    ended, idle = [], 0
    while idle < 4 and cluster.status(name).state != "finished":
        idle += 1
        worker.take()
        for ticket in list(worker.held.values()):
            if event := end(ticket) if end else finished(ticket, letters(ticket)):
                worker.send(event)
                ended.append(ticket.run)
                idle = 0
        cluster.run()
    return ended


def stops(cluster, name="a"):
    with SweepReader(cluster.path(name)) as reader:
        return {cell.label: cell.stops for cell in reader.cells()}


def test_a_clear_gap_ends_both_cells_and_the_sweep_is_finished(cluster, worker):
    plan(cluster, toml("old", "good"))
    ended, status = drive(cluster, worker), cluster.status("a")
    (own,), (mirrored,) = stops(cluster)["good"], stops(cluster)["old"]
    assert (own.verdict, own.against, own.problems) == ("better", "old", needed("good", "old"))
    assert 0 < own.low < own.mean < own.high
    assert (mirrored.verdict, mirrored.against, mirrored.high) == ("worse", "good", -own.low)
    assert len(ended) <= 2 * (own.problems + 32)
    assert status.state == "finished"
    counts = {"done": len(ended), "skipped": 400 - len(ended), "failed": 0, "waiting": 0}
    assert dict(status.runs) == {"total": 400, "running": 0, **counts}
    assert sum(shard.runs.skipped for shard in status.shards) == status.runs.skipped
    assert status.cells[1].stopped[0].startswith("Stopped early: surely better than old after")
    assert {(c.baseline_pass_rate, c.harness_pass_rate) for c in status.cells} == {(None, None)}
    assert cluster.scheduler.sweeps["a"].runs_left() == {}
    card = read_card("a", cluster.path("a"))
    assert (card.summary.runs, card.left) == (status.runs, {})


def test_cells_that_cannot_be_told_apart_run_to_the_end(cluster, worker):
    plan(cluster, toml("old", "twin"))
    assert len(drive(cluster, worker)) == 400
    assert stops(cluster) == {"old": (), "twin": ()}


def test_a_margin_ends_them(cluster, worker):
    plan(cluster, toml("old", "twin", stop="[stop]\nmargin = 0.1"))
    drive(cluster, worker)
    (stop,) = stops(cluster)["twin"]
    assert (stop.verdict, stop.problems) == ("within", needed("twin", "old", margin=0.1))
    assert -0.1 < stop.low < 0 < stop.high < 0.1


def test_a_reference_runs_until_all_have_stopped_and_they_share_alpha(cluster, worker):
    plan(cluster, toml("bad", "old", "good", stop='[stop]\nagainst = "old"\nahead = 4'))
    drive(cluster, worker)
    found, done = stops(cluster), {c.label: c.runs.done for c in cluster.status("a").cells}
    assert [(stop.verdict, stop.against, stop.problems) for stop in found["old"]] == [
        ("better", "bad", needed("bad", "old", 2)),
        ("worse", "good", needed("good", "old", 2)),
    ]
    assert done["bad"] < needed("good", "old") < needed("good", "old", 2) <= done["old"]


def test_each_benchmark_is_decided_by_itself(cluster, worker):
    plan(cluster, toml("old", "best", top='benchmark = ["toy", "second"]'))

    def alike_on_the_second(ticket):
        return finished(ticket, letters(ticket) if ticket.run[0] in "12" else "P")

    drive(cluster, worker, alike_on_the_second)
    assert cluster.status("a").state == "finished"
    assert [len(each) for each in stops(cluster).values()] == [1, 1, 0, 0]


def test_quick_answers_decide_nothing_and_cannot_run_far_ahead(cluster, worker):
    plan(cluster, toml("bad", "best", top='benchmark = "toy"\nsamples = 2'))

    def all_but_one(ticket):
        slow = (model_of(ticket), place_of(ticket), ticket.sample) == ("bad", 0, 1)
        return None if slow else finished(ticket, letters(ticket))

    assert len(drive(cluster, worker, all_but_one)) == 32 * 4 - 1
    assert stops(cluster) == {"bad": (), "best": ()}
    assert len(drive(cluster, worker)) == 1
    assert stops(cluster)["best"][0].problems == needed("best", "bad")


def test_more_runs_go_at_once_while_no_stop_is_in_sight(cluster, worker):
    plan(cluster, toml("old", "twin"))
    worker.take()
    rounds = [len(worker.work(letters)) for _ in range(4) if not cluster.run()]
    assert rounds == [2 * 32, 2 * 64, 2 * 104, 0]


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_order_of_answers_nor_restarts_change_the_decision(cluster, worker, seed):
    rng = random.Random(seed)
    plan(cluster, toml("old", "good"))
    while cluster.status("a").state != "finished":
        worker.take()
        for ticket in [each for each in worker.held.values() if rng.random() < 0.5]:
            worker.send(finished(ticket, letters(ticket)))
        cluster.run()
        worker.take()
        if rng.random() < 0.3:
            restart(cluster)
    assert stops(cluster)["good"][0].problems == needed("good", "old")


def test_queued_runs_are_withdrawn_and_replies_under_way_are_kept(cluster):
    worker = cluster.join(capacity=40)
    plan(cluster, toml("bad", "best"))
    enough = needed("best", "bad")
    cluster.run()
    worker.take()
    for _ in range(5):
        for ticket in [each for each in worker.held.values() if place_of(each) < enough]:
            worker.send(finished(ticket, letters(ticket)))
        cluster.run()
        worker.take()
    late, *others = worker.held.values()
    assert (cluster.link.tickets, set(worker.reply.recalled)) == ({}, set(worker.held))
    status = cluster.status("a")
    assert (status.state, status.runs.waiting, status.runs.running) == (
        "running",
        0,
        len(worker.held),
    )
    worker.send(replied(late), finished(late), *(Released(each.id) for each in others))
    cluster.run()
    status = cluster.status("a")
    assert (status.state, status.runs.done, worker.take()) == ("finished", 2 * enough + 1, [])


def test_a_cell_whose_last_runs_come_back_is_not_stopped(cluster, worker):
    plan(cluster, toml("bad", "best", stop="[stop]\nahead = 200"))
    cluster.run()
    for ticket in [each for each in worker.take() if place_of(each) < 100]:
        worker.send(finished(ticket, letters(ticket)))
    cluster.run()
    assert all(stops(cluster).values())
    drive(cluster, worker)
    assert (stops(cluster), cluster.status("a").runs.done) == ({"bad": (), "best": ()}, 400)


def failing(where):
    def end(ticket):
        if where(model_of(ticket), place_of(ticket)):
            return Failed(ticket.id, "sandbox", "A scripted fault.")
        return finished(ticket, letters(ticket))

    return end


def test_failures_on_just_the_problems_that_it_would_lose_make_no_winner(cluster, worker):
    plan(cluster, toml("old", "twin"))

    def end(ticket):
        """The twin solves what the other does not, and fails where the other is right."""
        if model_of(ticket) == "twin" and place_of(ticket) % 2:
            return Failed(ticket.id, "sandbox", "A scripted fault.")
        return finished(ticket, "P" if model_of(ticket) == "twin" else letters(ticket))

    assert len(drive(cluster, worker, end)) == 400
    assert stops(cluster) == {"old": (), "twin": ()}


def test_a_failed_run_only_delays_a_stop_and_a_rerun_decides_again(cluster, worker):
    plan(cluster, toml("old", "best"))
    drive(cluster, worker, failing(lambda model, place: (model, place) == ("best", 1)))
    assert stops(cluster)["best"][0].problems > needed("best", "old")
    assert cluster.scheduler.sweeps["a"].rerun() == 1
    assert stops(cluster)["best"] == ()
    assert f"2:{ORDER[1]}:0" in drive(cluster, worker)
    assert stops(cluster)["best"][0].problems == needed("best", "old")


@pytest.mark.parametrize(("rules", "stopped"), [("authors", True), ("fair", False)])
def test_problems_set_aside_are_left_out(cluster, worker, rules, stopped):
    plan(cluster, toml("old", "best", top=f'benchmark = "toy"\nrules = "{rules}"'))

    def doubt_where_they_differ(ticket):
        event = finished(ticket, letters(ticket))
        (attempt,) = event.run.attempts
        grade = replace(attempt.grade, doubt="" if attempt.grade.plus else "reference_fails")
        return replace(event, run=replace(event.run, attempts=(replace(attempt, grade=grade),)))

    drive(cluster, worker, lambda t: doubt_where_they_differ(t) if place_of(t) < 30 else None)
    assert bool(stops(cluster)["best"]) == stopped
    restart(cluster)
    assert bool(stops(cluster)["best"]) == stopped


def test_a_paused_sweep_goes_on_to_the_same_stop(cluster, worker):
    plan(cluster, toml("old", "good", stop="[stop]\nahead = 8\n[budget]\nattempts = 10"))
    cluster.run()
    worker.work(letters)
    cluster.run()
    sweep = cluster.scheduler.sweeps["a"]
    assert cluster.causes("a") == ["budget"]
    sweep.resume(sweep.setup.budget.model_copy(update={"attempts": None}))
    drive(cluster, worker)
    assert stops(cluster)["good"][0].problems == needed("good", "old")


def test_the_same_sweep_does_nothing_and_without_stop_it_is_completed(cluster, worker):
    plan(cluster, toml("old", "good"))
    first, before = drive(cluster, worker), stops(cluster)
    plan(cluster, toml("old", "good"))
    assert (cluster.status("a").state, stops(cluster)) == ("finished", before)
    plan(cluster, toml("old", "good", stop=""))
    assert len(rest := drive(cluster, worker)) + len(first) == len({*first, *rest}) == 400
    assert stops(cluster) == {"old": (), "good": ()}


def test_more_samples_or_another_model_extend_a_stopped_sweep(cluster, worker):
    plan(cluster, toml("old", "best"))
    ended = drive(cluster, worker)
    plan(cluster, toml("old", "best", "good", top='benchmark = "toy"\nsamples = 2'))
    ended += drive(cluster, worker)
    assert len(set(ended)) == len(ended) == cluster.status("a").runs.done
    assert [stop.problems for stop in stops(cluster)["old"]] == [
        needed("best", "old", 2),
        needed("good", "old", 2),
    ]


def test_replies_graded_again_are_decided_again(cluster, worker):
    plan(cluster, toml("old", "best", "twin"))
    drive(cluster, worker, lambda t: finished(t, letters(t)) if place_of(t) < 60 else None)
    assert stops(cluster)["best"]
    cluster.kill(worker)
    cluster.scheduler.sweeps["a"].takes_any_sandbox = True
    other = cluster.join(capacity=600, fingerprints={"python": "two"})
    cluster.scheduler.sweeps["a"].grade_with({"python": "two"})
    assert stops(cluster)["best"] == ()
    assert len(drive(cluster, other, finished)) == 600


def test_submitting_without_stop_completes_the_same_sweep(cluster, worker):
    def submit(stop, **how):
        sweep = tomllib.loads(toml("old", "good", stop=stop))
        sent = Submission(sweep=sweep, benchmarks={"toy": benchmark_text("T", SIZE)})
        return cluster.data.submit(sent, **{"dry_run": False} | how)

    with ScriptedModel("OK", models=["old", "good"]) as model:
        cluster.restart(Endpoints(Endpoint(name, (model.url,)) for name in ("gpu", "other")))
        name = submit("[stop]").id
        first = drive(cluster, worker, name=name)
        assert "would go on without" in submit("", dry_run=True).warnings[-1]
        assert (submit("[stop]").id, cluster.status(name).state) == (name, "finished")
        model.stop()
        assert "keeps the [stop] setting" in submit("").warnings[-1]
        model.start()
        again = submit("")
    assert (again.id, again.new, "repeats no run" in again.warnings[-1]) == (name, False, True)
    restart(cluster)
    rest = drive(cluster, worker, name=name)
    assert len(first) < len(first) + len(rest) == len({*first, *rest}) == 400
    assert stops(cluster, name) == {"old": (), "good": ()}


@pytest.fixture
def shipped(cluster, worker):
    """An earlier file with two models, in a folder where the scheduler does not look."""
    plan(cluster, toml("old", "bad", stop=""), "earlier")
    drive(cluster, worker, name="earlier")
    cluster.scheduler.close()
    (cluster.folder / "runs").mkdir()
    return shutil.move(cluster.path("earlier"), cluster.folder / "runs" / "shipped.db")


AGAINST = '[stop]\nagainst = "runs/shipped.db:old"'


def test_an_earlier_file_is_a_reference_and_travels_as_counts(cluster, worker, shipped):
    untouched = shipped.read_bytes()
    assert plan(cluster, toml("good", stop=AGAINST)).warnings == ()
    assert len(drive(cluster, worker)) <= needed("good", "old") + 32
    with SweepReader(shipped) as a, SweepReader(cluster.path("a")) as b:
        (old, bad), (good,) = a.cells(), b.cells()
        stop = stop_between(a.info, old, b.info, good)
        assert (stop.verdict, stop.problems) == ("better", needed("good", "old"))
        assert stop_between(b.info, good, a.info, old).high == -stop.low
        assert stop_between(a.info, bad, b.info, good) is None
    assert analysis.report(cluster.path("a"))["cells"][0]["stopped"][0]["against"] == "old"
    assert shipped.read_bytes() == untouched

    sent = read_submission(cluster.folder / "a.toml")
    assert resolve(Submission.model_validate(sent.as_json())).stop == resolve(sent).stop
    naming_a_path = tomllib.loads(toml("good", stop=f'[stop]\nagainst = "{shipped}:old"'))
    with pytest.raises(InputError, match="the sweep has no such label"):
        resolve(Submission(sweep=naming_a_path, benchmarks=sent.benchmarks))


def test_an_earlier_file_that_does_not_fit_is_refused_up_front(cluster, shipped):
    (cluster.folder / "else").write_text(benchmark_text("U", 3))
    for text, message in [
        (toml("good", stop=AGAINST.replace(":old", "")), "shipped.db:LABEL.*old.*bad"),
        (toml("good", stop=AGAINST.replace(":old", ":new")), "has no such label. Give one of"),
        (toml("good", stop=AGAINST.replace("runs/", "")), "does not exist"),
        (toml("good", stop='[stop]\nagainst = "toy"'), "is not a sweep file"),
        (toml("good", stop=AGAINST, top='benchmark = ["toy", "else"]'), "no results on else"),
        (toml("good", stop=AGAINST, top='benchmark = "toy"\nrules = "fair"'), "--rules fair"),
    ]:
        with pytest.raises(InputError, match=message):
            plan(cluster, text)
    (cluster.folder / "a.toml").write_text(toml("good", stop=AGAINST))
    (cluster.folder / "toy").write_text(benchmark_text("T", SIZE + 5))
    (warning,) = resolve(read_submission(cluster.folder / "a.toml")).warnings
    assert "lacks 5 of the 205 problems" in warning
    (cluster.folder / "toy").write_text(benchmark_text("T", SIZE).replace("[[2]]", "[[3]]"))
    with pytest.raises(InputError, match=r"other tests for .T/0"):
        resolve(read_submission(cluster.folder / "a.toml"))
    assert not cluster.path("a").exists()


def test_a_flag_names_an_earlier_file_from_the_current_folder(cluster, shipped, monkeypatch):
    (path := cluster.folder / "a.toml").write_text(toml("good", stop=""))
    monkeypatch.chdir(shipped.parent)
    sent = read_submission(path, overrides=[parse_assignment("stop.against=shipped.db:bad")])
    assert [each.row for each in resolve(sent).stop.earlier] == ["bad"]


def test_a_file_of_the_first_release_is_a_reference_with_a_warning(tmp_path):
    packed = (ROOT / "tests/release/format1/finished.db.gz").read_bytes()
    (tmp_path / "old.db").write_bytes(gzip.decompress(packed))
    text = toml("good", stop='[stop]\nagainst = "old.db:judged"', top='benchmark = "starter"')
    (tmp_path / "a.toml").write_text(text)
    sweep = resolve(read_submission(tmp_path / "a.toml"))
    assert [len(each.problems) for each in sweep.stop.earlier] == [4]
    assert "made by evalmill 0.1" in sweep.warnings[-1]


def test_the_runs_that_an_earlier_file_lacks_count_against_the_cell(cluster, worker):
    plan(cluster, toml("bad", stop=""), "earlier")
    drive(cluster, worker, failing(lambda model, place: place % 2), name="earlier")
    sweep = plan(cluster, toml("old", stop='[stop]\nagainst = "earlier.db"\nmargin = 0.2'))
    assert "lacks 100 runs" in sweep.warnings[0]
    assert len(drive(cluster, worker)) == 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (toml("old"), "nothing to compare with"),
        (toml("old", "good", stop='[stop]\nagainst = "olde"'), "Give one of .old., .good."),
        (toml("old", "good", stop="[stop]\nmargin = 3"), r"margin in \[stop\] must be at most 0.5"),
        (toml("old", "good", stop="[stop]\nalpha = 0"), r"alpha in \[stop\] must be at least"),
        (toml("old", "good", stop="[stop]\nmargn = 0.1"), "Did you mean .margin"),
    ],
)
def test_a_table_that_cannot_work_is_refused(cluster, text, message):
    with pytest.raises(InputError, match=message):
        plan(cluster, text)
