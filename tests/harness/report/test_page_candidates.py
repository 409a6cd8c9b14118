"""Candidates and calls on the page, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from evalmill.reply import Reasoning
from evalmill.report.page import traces
from tests.support.made_sweeps import HOSTILE
from tests.support.made_traces import every_call, make_candidates, selecting

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


def test_the_chosen_candidate_opens_with_its_calls_and_a_loser_is_a_click_away(open_page):
    page = open_page(selecting(every_call()))
    buttons, titles = (
        page.locator("#trace .candidates button"),
        page.locator("#trace .call .title p:first-child"),
    )
    expect(buttons).to_have_text(["2: 1chosen", "1: 0.25"])
    names = ["tests", "reflection", "judge", "a discarded reply", "of the discarded reply", "vote"]
    expect(titles).to_contain_text(names)
    expect(page.locator("#trace .diff summary")).to_have_text(["Diff to attempt 2"])
    expect(page.locator("#trace .path b")).to_contain_text(["Prepare", "Generate", "Select"])
    expect(page.get_by_text("said at candidate2/2/repair/0")).to_be_visible()
    buttons.last.click()
    expect(page.locator("#trace .candidate")).to_contain_text(
        "Candidate 1 lost, with standing 0.25"
    )
    expect(titles).to_contain_text(["tests", "in vain", "vote"])
    expect(page.locator("#trace article")).to_have_count(1)


def test_a_hundred_candidates_are_drawn_one_at_a_time(open_page):
    words = "w " * 40 + "P " + "w " * 58
    runs = [make_candidates(words + last, list(range(100))) for last in "BPPPPP"]
    page = open_page(selecting(*runs, attempts=1), link="#cell=1&problem=T/0&sample=0")
    expect(page.locator("#fates button")).to_have_text(
        ["a later candidate passed 5", "a right candidate lost 1"]
    )
    expect(page.locator("#trace")).to_contain_text("Candidate 41 was right, and lost.")
    expect(page.locator("#trace .candidates button")).to_have_count(100)
    page.locator("#trace .candidates button", has=page.locator("i.passed")).click()
    expect(page.locator("#trace article h3")).to_have_text(["Attempt 41"])
    assert page.locator("script[data-cell]").count() == 2


def test_a_later_candidates_answer_counts_as_right_in_the_matrix(open_page):
    right = selecting(make_candidates("w P", [0, 1]), attempts=1, label="right")
    wrong = selecting(make_candidates("P w", [0, 1]), attempts=1, label="wrong", id=2)
    page = open_page(right, wrong, link="")
    verdicts = page.locator("#answers .verdict b")
    expect(verdicts).to_have_text(["✓ a later candidate passed", "✗ a right candidate lost"])


def test_a_call_stays_text_and_a_chat_reads_as_turns(open_page):
    page = open_page(selecting(every_call(f"User:\n{HOSTILE}\n\nAssistant:\nHello")))
    turns = page.locator("#trace .call").first.locator(".turn")
    expect(turns).to_contain_text(["user</script><script>window.owned=1", "assistantHello"])
    assert page.evaluate("window.owned") is None
    assert "\u202e" not in page.locator("#trace").text_content()


def test_a_calls_thinking_shares_the_pages_room(open_page, monkeypatch):
    monkeypatch.setattr(traces, "THINKING_IN_A_PAGE", 10_000)
    run = every_call()
    *others, last = run.calls
    thought = replace(last, reply=replace(last.reply, reasoning=Reasoning("." * 5000)))
    page = open_page(selecting(replace(run, calls=(*others, thought))))
    expect(page.locator("#trace .call .thinking pre")).to_contain_text(
        "4,000 characters are left out"
    )
