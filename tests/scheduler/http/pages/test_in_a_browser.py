"""The scheduler's pages, in Chromium."""

import logging
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from evalmill_scheduler.http.pages import build, figure_cache, lookups
from tests.support.in_process import evalmill, report_json
from tests.support.made_sweeps import HOSTILE, make_attempt
from tests.support.served_cluster import FULL, READ, served_cluster

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

ID = "llama-1a2b3c4d"
REPAIRS = "[harness]\nmax_attempts = 2\n"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Its pages neither rest nor start a process, which `test_pacing` covers."""

    async def in_this_process(path):
        return build.figures_of(path)

    monkeypatch.setattr(figure_cache, "build", in_this_process)
    monkeypatch.setattr(figure_cache, "_SHARE", 1)
    monkeypatch.setattr(lookups, "_FRESH_SECONDS", 0)
    monkeypatch.setenv("EVALMILL_TOKEN", FULL)
    with served_cluster(tmp_path / "data") as served:
        monkeypatch.setenv("EVALMILL_URL", served.url)
        yield served


@pytest.fixture
def page(browser, cluster):
    """Any error or broken policy in the page, and any request elsewhere, fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(120_000)
    context.add_init_script(
        "const wait = setTimeout; setTimeout = (act, ms) => wait(act, Math.min(ms, 200))"
    )
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(cluster.url) or faults.append(sent.url))
    yield page
    context.close()
    assert faults == []


def link(*words):
    return evalmill("share", *words).stdout.strip()


def work(cluster, letters="P"):
    """Four more runs."""
    worker = cluster.workers[0] if cluster.workers else cluster.join()
    worker.work(lambda ticket: letters)
    cluster.run()


def test_a_shared_link_shows_the_report_and_its_token_stays_in_the_header(page, cluster, caplog):
    caplog.set_level(logging.INFO)
    cluster.start(ID, more=REPAIRS)
    work(cluster, "wP")
    work(cluster, "P")
    sent = []
    page.on("request", lambda request: sent.append(request))
    page.goto(link(ID))
    (cell,) = report_json(ID)["cells"]
    expect(page.locator("#conclusion")).to_have_text(cell["conclusion"])
    expect(page.locator(".number").first).to_have_text("0.500")
    expect(page.locator("#trace ins")).to_have_text("+ return y * 2 # P")
    assert page.url == f"{cluster.url}/sweeps/{ID}"

    page.get_by_role("link", name="evalmill sweeps").click()
    expect(page.locator("#sweeps tr")).to_contain_text(["finished8 of 8 done"])
    headers = [{**each.headers, "authorization": ""} for each in sent]
    seen = f"{[each.url for each in sent]} {headers} {page.content()} {caplog.text}"
    assert ("0123#456" in seen, "0123%23456" in seen) == (False, False)
    assert page.context.cookies() == []

    offered = []
    page.on("dialog", lambda dialog: (offered.append(dialog.default_value), dialog.dismiss()))
    page.get_by_role("button", name="Share").click()
    assert offered == [link()]


def test_a_page_asks_for_a_token_and_keeps_only_the_one_that_reads(page, cluster):
    cluster.start(ID)
    page.goto(cluster.url)
    expect(page.locator("#refusal")).to_contain_text("needs a token")
    page.goto(f"{cluster.url}/#token={quote('wröng')}")
    expect(page.locator("#refusal")).to_contain_text("That token is wrong")
    expect(page.locator("#sweeps tr")).to_have_count(0)
    page.get_by_label("Token").fill(FULL)
    page.keyboard.press("Enter")
    expect(page.locator("#sweeps tr")).to_have_count(1)
    assert page.evaluate("Object.values(localStorage)") == [READ]


def test_the_report_follows_the_sweep_and_keeps_what_the_reader_has_open(page, cluster):
    cluster.start(ID, problems=6, more=REPAIRS)
    page.goto(link(ID))
    expect(page.locator("#partial")).to_contain_text("no figures yet")
    expect(page.locator("#trace")).to_contain_text("no result yet")
    work(cluster, "wP")
    expect(page.locator("#partial")).to_have_text(
        "These figures are partial: they rest on 4 of 12 runs."
    )
    expect(page.locator("#trace article")).to_have_count(2)

    page.get_by_role("button", name="base tests").click()
    page.locator("#fates [value=repaired]").click()
    page.locator("#grid .repaired").last.click()
    chosen = page.locator("#grid [aria-selected]").element_handle()
    expect(page.locator("#trace h2")).to_have_text(chosen.get_attribute("aria-label").split(":")[0])
    page.locator("#trace").get_by_text("Prompt", exact=True).first.click()
    prompt = page.get_by_text("This is attempt 1.").element_handle()
    page.locator("#fates [value=repaired]").focus()
    place = prompt.bounding_box()
    work(cluster, "wP")
    work(cluster, "P")

    expect(page.locator("#progress .state")).to_have_text("finished")
    expect(page.locator("#count")).to_have_text("8 of 12 runs")
    expect(page.locator("#partial")).to_have_count(0)
    expect(page.locator(".number").first).to_have_text("0.333")
    expect(page.locator("[aria-pressed=true]")).to_contain_text(["base tests", "repaired"])
    expect(page.locator("#fates [value=repaired]")).to_be_focused()
    assert chosen.get_attribute("aria-selected") == "true"
    assert prompt.bounding_box() == pytest.approx(place, abs=2)


def test_the_overview_follows_the_sweep_and_keeps_the_answers_that_are_open(page, cluster):
    cluster.start(ID, more="temperature = [0.2, 0.8]\n")
    page.goto(link(ID))
    expect(page.locator("#leaderboard [data-column]")).to_have_text(["no runs"] * 2)
    expect(page.locator("#answer-a")).to_contain_text("no result yet")
    work(cluster, "w")
    expect(page.locator("#partial")).to_contain_text("4 of 16 runs")
    page.locator("#matrix [role=gridcell]:not(.absent)").first.click()
    problem = page.locator("#answers-title").inner_text()
    page.locator("#answer-a").get_by_text("Prompt", exact=True).click()
    prompt = page.locator("#answer-a .prompt pre").element_handle()
    for _ in range(3):
        work(cluster, "P")

    expect(page.locator("#progress .state")).to_have_text("finished")
    report = report_json(ID)
    expect(page.locator("#choice")).to_have_text(report["choice"])
    expect(page.locator("#answers-title")).to_have_text(problem)
    assert prompt.is_visible()
    expect(page.locator("#answer-b .reply")).to_be_visible()
    assert "degraded" not in page.locator("main").inner_text().lower()
    expect(page.locator("#matrix .absent")).to_have_count(0)


def test_the_report_says_what_holds_the_sweep_up(page, cluster):
    cluster.start(ID, problems=100)
    cluster.ask(f"/v1/sweeps/{ID}/priority", FULL, "POST", json={"priority": 7})
    page.goto(link(ID))
    expect(page.locator("#progress")).to_contain_text("priority 7")
    expect(page.locator("#progress .warning")).to_contain_text(["No worker is taking runs"])
    cluster.join()
    cluster.run(4)
    (idle,) = cluster.status(ID).idle
    expect(page.locator("#progress .warning")).to_have_text([idle.detail])


def test_names_and_replies_stay_text(page, cluster, monkeypatch):
    monkeypatch.setattr(
        "tests.support.made_sweeps.make_attempt",
        lambda number, letter, *_, **__: make_attempt(number, letter, HOSTILE),
    )
    name = "<img src=x onerror='window.owned=1'>"
    cluster.start(ID, name)
    work(cluster, "w")
    page.goto(link())
    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("#trace .reply")).to_contain_text("<script>window.owned=1</script>")
    assert (page.locator("img").count(), page.evaluate("window.owned")) == (0, None)


def test_the_list_has_pages_and_filters(page, cluster, monkeypatch):
    page.goto(link())
    expect(page.locator("#count")).to_contain_text("No sweeps yet")
    cluster.start(ID)
    (one,) = cluster.data.summaries()
    many = [
        one.model_copy(update={"id": f"id-{n}", "name": f"Step {n}", "state": "finished"})
        for n in range(4999)
    ]
    monkeypatch.setattr(cluster.data, "summaries", lambda: [one, *many])
    expect(page.locator("#count")).to_have_text("1 to 100 of 5,000 sweeps")
    expect(page.locator("#sweeps a").first).to_have_text("Step 4998")
    page.get_by_role("button", name="Older").click()
    expect(page.locator("#sweeps a").first).to_have_text("Step 4898")
    page.get_by_role("button", name="running 1").click()
    expect(page.locator("#sweeps a")).to_have_text([ID])
    page.get_by_role("button", name="running 1").click()
    page.get_by_label("Find").fill("step 123")
    expect(page.locator("#count")).to_have_text("11 sweeps")
    page.reload()
    expect(page.locator("#count")).to_have_text("11 sweeps")


def test_a_sweep_that_is_unknown_out_of_reach_damaged_or_deleted_is_explained(page, cluster):
    cluster.start(ID)
    work(cluster)
    page.goto(link().replace("#", "sweeps/nothing#"))
    expect(page.get_by_role("alert")).to_contain_text('There is no sweep "nothing"')
    page.goto(f"{cluster.url}/sweeps/{ID}")
    expect(page.locator("#trace article")).to_have_count(1)
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("does not answer. What is shown is from")
    page.context.set_offline(False)
    expect(page.locator("#trouble")).to_be_hidden()

    cluster.path(ID).unlink()
    cluster.run(2)
    expect(page.locator("#progress .state")).to_have_text("damaged")
    expect(page.locator("#progress .warning")).to_contain_text(["is gone"])
    expect(page.locator("#partial")).to_have_text(
        "These figures are partial: they rest on 4 of 8 runs."
    )
    evalmill("delete", ID)
    expect(page.get_by_role("alert")).to_contain_text("no longer on the scheduler")
    expect(page.locator(".number").first).to_have_text("1.000")
