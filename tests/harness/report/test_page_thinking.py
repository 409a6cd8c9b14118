"""Thinking on the page, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from evalmill.reply import Reasoning
from evalmill.report.page import traces
from evalmill.sweepfile import write_sweep
from tests.support.browser import chromium, find_chromium
from tests.support.in_process import evalmill
from tests.support.made_sweeps import make_info, make_results
from tests.support.needs import need

pytestmark = pytest.mark.slow


def test_thinking_is_folded_text_and_shares_the_pages_room(tmp_path, monkeypatch):
    need(find_chromium(), "Chromium on PATH")
    monkeypatch.setattr(traces, "THINKING_IN_A_PAGE", 3000)
    results = make_results(["rwP"])
    [run] = results.all_runs()
    markup = "<img src=x onerror=alert(1)></pre></script>"
    thoughts = [Reasoning(markup, 1200, estimated=True), Reasoning(f"A{'.' * 4998}Z"), None]
    attempts = tuple(
        replace(each, reply=replace(each.reply, reasoning=thought))
        for each, thought in zip(run.attempts, thoughts, strict=True)
    )
    runs = [(results.cell.id, replace(run, attempts=attempts))]
    write_sweep(tmp_path / "a.db", make_info(), [results.cell], runs)
    evalmill("report", tmp_path / "a.db", "--html", tmp_path / "a.html")
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.goto((tmp_path / "a.html").as_uri())
        page.click("#run-0-0")
        titles, texts = (page.locator(f"#trace .thinking {tag}") for tag in ("summary", "pre"))
        expect(titles).to_have_text(
            ["Thinking · 1,200 tokens (estimated)", "Thinking · 5,000 characters"], timeout=60_000
        )
        expect(texts.first).to_be_hidden()
        titles.first.click()
        expect(texts.first).to_be_visible()
        short, long = texts.all_text_contents()
        assert short == markup
        assert long.startswith("A.")
        assert long.endswith(".Z")
        assert "4,000 characters are left out" in long
