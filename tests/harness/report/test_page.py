"""The page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from evalmill.reply import Reasoning, Usage
from evalmill.settings import HarnessSettings
from evalmill.sweepfile.records import FailedRun
from tests.support.in_process import report_json
from tests.support.made_replies import answered, results_of
from tests.support.made_sweeps import HOSTILE, in_doubt, make_results

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

TABLE = ["P P P", "rP ww B", "sw tB wP"]


def two_cells():
    other = make_results(["B B", "P P", "P P"], attempts=1, id=2, label="other")
    return make_results(TABLE, attempts=2), other


def traced(page, title):
    expect(page.locator("#trace h2")).to_have_text(title)


def test_it_draws_the_figures_of_the_report(open_page, tmp_path):
    page = open_page(*two_cells())
    cell = report_json(tmp_path / "a.db")["cells"][0]
    expect(page.locator("#conclusion")).to_have_text(cell["conclusion"])
    expect(page.locator(".number")).to_have_text(["0.333", "0.333", "0.556", "0.222"])
    expect(page.locator("#pass-at-k .harness title")).to_contain_text(["0.556", "0.778"])
    expect(page.locator("#gains .point .value")).to_have_text(["+0.222", "+0.222"])
    expect(page.locator("#tokens .point")).to_have_count(4)
    page.get_by_role("button", name="base tests").click()
    expect(page.locator(".number")).to_have_text(["0.444", "0.556", "0.778", "0.000"])


def test_a_cell_that_only_asks_again_is_not_drawn_as_repair(open_page):
    again = HarnessSettings(max_attempts=2, repair="resample")
    page = open_page(make_results(TABLE, harness=again), make_results(TABLE, id=2, label="other"))
    expect(page.locator(".tile .name").nth(2)).to_have_text("pass@1, resampled †")
    expect(page.locator("#pass-at-k .legend span")).to_have_text(["one attempt", "resampled"])
    expect(page.locator("#tokens .legend span").last).to_have_text("resampled or with repair")


def test_an_interval_is_drawn_where_its_axis_says(open_page, tmp_path):
    page = open_page(make_results(TABLE, attempts=2))
    gain = report_json(tmp_path / "a.db")["cells"][0]["gain"]["plus"]

    def place(selector, name):
        return float(page.locator(f"#gains {selector}").first.get_attribute(name))

    zero, half = place(".zero", "x1"), place("text:text-is('0.5')", "x")
    ends = [(place(".interval", end) - zero) / (half - zero) / 2 for end in ("x1", "x2")]
    assert ends == pytest.approx([gain["low"], gain["high"]])


def test_clicking_a_run_shows_its_attempts_path_and_diff(open_page):
    page = open_page(*two_cells())
    page.click("#run-2-2")
    traced(page, "T/2, sample 2")
    first, second = page.locator("#trace article").all()
    first.get_by_text("Prompt", exact=True).click()
    expect(first.get_by_text("This is attempt 1.")).to_be_visible()
    expect(first.locator(".reply")).to_contain_text("Here it is:")
    expect(first.locator(".check").first).to_contain_text("wrong_answer, score 0.50f(2) gave 3")
    expect(first.locator(".path li")).to_contain_text(["Generate 1.9 s", "Validate 100 ms"])
    expect(second.locator("del")).to_have_text("- return y * 1 # w")
    expect(second.locator("ins")).to_have_text("+ return y * 2 # P")
    expect(second.locator(".tag")).to_have_text("the answer")


def test_the_diff_keeps_the_common_lines(open_page):
    page = open_page(make_results(["P"]))
    lines = page.evaluate(r"diffLines('a\nb\nc\nd\ne\n', 'a\nx\nc\ne\nf')")
    assert ["".join(line) for line in lines] == [" a", "-b", "+x", " c", "-d", " e", "+f"]


def test_filters_combine_and_choose_a_run_that_matches(open_page):
    page = open_page(*two_cells())
    lit = page.locator("#grid i:not(.off):visible")
    page.select_option("#kind", "wrong_answer")
    expect(lit).to_have_count(5)
    page.get_by_role("button", name="repaired").click()
    expect(page.locator("#count")).to_have_text("1 of 9 runs")
    traced(page, "T/2, sample 2")
    page.fill("#search", "nothing")
    expect(lit).to_have_count(0)


def test_it_works_by_keyboard_alone(open_page):
    page = open_page(*two_cells())
    traced(page, "T/1, sample 0")
    for keys, title in [
        ("/ Enter ArrowRight", "T/1, sample 1"),
        ("ArrowDown", "T/2, sample 1"),
        ("Control+Home", "T/0, sample 0"),
        ("End ArrowRight", "T/1, sample 0"),
        ("Enter ArrowRight Escape ArrowLeft", "T/0, sample 2"),
        ("/ 2 Enter ArrowRight ArrowUp", "T/2, sample 1"),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        traced(page, title)
    expect(page.locator("#grid")).to_have_attribute("aria-activedescendant", "run-2-1")
    expect(page.locator("#run-2-1")).to_have_accessible_name(re.compile("accepted but wrong"))
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("This is attempt 1.")).to_be_visible()


def test_a_link_opens_a_run_and_another_cell_keeps_it(open_page):
    page = open_page(*two_cells(), link="#cell=2&problem=T%2F2&sample=1")
    expect(page.locator("#trace .title").first).to_have_text("T/2, sample 1passed")
    page.get_by_role("button", name="made-up").click()
    expect(page.locator("#trace .title").first).to_have_text("T/2, sample 1accepted but wrong")
    assert page.url.endswith("#cell=1&problem=T%2F2&sample=1")


def test_a_linked_run_far_down_a_large_grid_is_in_sight(open_page):
    page = open_page(make_results(["P " * 60] * 100), link="#cell=1&problem=T%2F90&sample=59")
    traced(page, "T/90, sample 59")
    expect(page.locator("#run-90-59")).to_be_in_viewport()


def test_the_theme_follows_the_system_and_the_button(open_page):
    page = open_page(make_results(TABLE))
    light, dark = "rgb(244, 245, 247)", "rgb(15, 18, 23)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light theme").click()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_hostile_text_stays_text_and_fits_a_phone(open_page):
    fields = {"text": HOSTILE, "benchmark": HOSTILE, "problems": (HOSTILE,), "samples": 2}
    failures = [FailedRun(HOSTILE, 1, "connection", HOSTILE)]
    cells = [make_results(["wP"], id=n, label=HOSTILE, failures=failures, **fields) for n in (1, 2)]
    page = open_page(*cells, name=HOSTILE, versions={HOSTILE: HOSTILE})
    shown = HOSTILE.replace("\x1b", r"\x1b").replace("\x07", r"\x07").replace("\u202e", r"\u202e")
    expect(page.locator(".reply pre").first).to_have_text(shown)
    expect(page.locator("h1")).to_have_text(shown)
    page.click("#run-0-1")
    expect(page.locator("#trace .warning")).to_have_text(f"connection: {shown}")
    assert page.evaluate("[window.owned, document.images.length]") == [None, 0]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_missing_runs_and_unknown_tokens_are_shown_as_such(open_page):
    partial = make_results(["P wP", "", "B"], usage=Usage(None, None, None), samples=3)
    page = open_page(partial, make_results([""], samples=1, id=2, label="empty"), state="paused")
    expect(page.locator("#summary .warning")).to_contain_text(["paused", "Missing 6 of 9 runs"])
    expect(page.locator(".tile").first).to_contain_text("missing runs: worst 0.111, best 0.778")
    expect(page.locator(".number").nth(1)).to_have_text("unavailable")
    expect(page.locator("#tokens")).to_have_count(0)
    page.get_by_role("button", name="empty").click()
    expect(page.locator("#conclusion")).to_contain_text("No run has finished")
    expect(page.locator("#trace")).to_contain_text("no result yet")


def test_a_run_is_found_past_a_gap_and_in_a_later_pack(open_page):
    results = make_results(["P " * 110 + "srP " + "P " * 9])
    del results.runs["T/0"][5]
    page = open_page(results)
    traced(page, "T/0, sample 110")
    expect(page.locator("#trace article")).to_have_count(3)
    expect(page.locator("#run-0-5")).to_have_class("unfinished")


def test_a_lone_tier_has_no_switch_and_doubts_are_listed_as_text(open_page):
    lone = make_results(["P", "w"], attempts=1, tiers=("base",), id=2, label="lone")
    page = open_page(make_results(TABLE, attempts=2), in_doubt(lone, {"T/1": HOSTILE}))
    page.get_by_role("button", name="base tests").click()
    page.get_by_role("button", name="lone").click()
    expect(page.locator("#suites")).to_be_hidden()
    expect(page.locator(".number").first).to_have_text("0.500")
    expect(page.locator("#doubts")).to_contain_text("<script>window.owned=1</script>")
    expect(page.locator("#doubts tbody th")).to_have_text(["with them", "without them", "T/1"])
    traced(page, "T/1, sample 0")
    assert not re.findall(r"plus|hidden|base\b", page.locator("body").inner_text())


def test_it_leads_with_the_warnings_of_the_grid_and_of_the_cell(open_page):
    page = open_page(*two_cells(), link="")
    expect(page.locator("#warnings:has(+ #leaders)")).to_contain_text("truncated, in made-up")
    expect(page.locator("#cells button")).to_have_text(["made-up ⚠", "other"])
    page.get_by_role("button", name="made-up").click()
    expect(page.locator(".warning:has(+ #conclusion)")).to_contain_text("Raise max_tokens")
    page.get_by_role("button", name="other").click()
    expect(page.locator("#summary .warning")).to_have_count(0)


def test_it_draws_the_score_against_the_token_limit(open_page):
    thought = Reasoning("Hm", 50, estimated=True)
    page = open_page(results_of([[answered(tokens=n, reasoning=thought) for n in (200, 500)]]))
    scores = ["192 tokens, ended within it: 0.000", "0.500", "0.500", "1.000", "768 tokens"]
    expect(page.locator("#token-limit .point.baseline title")).to_contain_text(scores)
    expect(page.locator(".tile").first).to_contain_text("of which reasoning: 50 (estimated)")
    expect(page.locator("#warnings")).to_be_hidden()
