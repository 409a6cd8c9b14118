"""What the page says of a cell besides its figures, in Chromium."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from evalmill.analysis.results import CellResults
from evalmill.benchmarks.problem import Problem
from evalmill.reply import Usage
from evalmill.settings import ModelSettings
from evalmill.sweepfile import SweepReader, write_sweep
from tests.release import stored
from tests.support.made_sweeps import make_info, make_results, make_run
from tests.support.made_training import checkpoint, numbered
from tests.support.read_page import clashing_texts, matrix_of

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

OF_REPAIR = re.compile(
    r"repair|degraded|accepted|attempt\b|at once|asking again|harness|baseline|fallback"
    r"|visible checks|decide|→ \d",
    re.IGNORECASE,
)
# With the tooltips, the options and whatever is folded.
ALL_WORDS = """() => [...document.querySelectorAll("header, main > *:not(.away), footer")]
  .flatMap((part) => [part.textContent, ...[...part.querySelectorAll("*")]
    .flatMap((each) => [each.title, each.ariaLabel])]).join(" ")"""


def test_a_plain_evaluation_never_speaks_of_repair(open_run):
    tables = {"one": ["P B", "w r", "t s"]}
    page = open_run(*(checkpoint(f"s{n}", n, tables, text="Some text") for n in (1, 2)))
    page.locator("#matrix [role=gridcell]").last.click()
    expect(page.locator("#answers .reply")).to_have_count(2)
    assert OF_REPAIR.findall(page.evaluate(ALL_WORDS)) == []
    page.get_by_role("button", name="s1").click()
    fates = ["passed 1", "passed only the base tests 1", "wrong 4"]
    expect(page.locator("#fates button")).to_have_text(fates)
    for row, sample in [(0, 1), (1, 0)]:
        page.click(f"#run-{row}-{sample}")
        expect(page.locator("#trace h2")).to_have_text(f"T/{row}, sample {sample}")
        expect(page.locator("#trace .check pre")).to_have_text("Some text")
        assert OF_REPAIR.findall(page.evaluate(ALL_WORDS)) == []


def test_a_gain_has_the_same_named_interval_in_sentence_chart_and_table(open_page):
    table = ["wP wP P", "ww wP B", "wP wP wP"] * 4
    page = open_page(*(make_results(table, attempts=2, id=n, label=f"c{n}") for n in (1, 2)))
    sentence = page.locator("#conclusion").inner_text()
    low, high = re.search(r"interval (\S+) to (\S+),", sentence).groups()
    expect(page.locator("#gains .point title").nth(1)).to_contain_text(f"{low} to {high}")
    expect(page.locator("#gains")).to_contain_text("95% intervals, corrected for 2 comparisons")
    expect(page.locator("#tables tr.strong td").first).to_contain_text(f"[{low}, {high}]")


def test_a_cells_points_are_labelled_and_of_its_benchmark_alone(open_page):
    def model(n):
        tables = {"one": ["P P", "P w", "w w"], "two": ["P P"]}
        return checkpoint(f"model-{n}", None, tables, usage=Usage(60, 40 + n, 0))

    page = open_page(*numbered([cell for n in range(5) for cell in model(n)]))
    expect(page.locator("#tokens .point title")).to_contain_text([": 0.500"] * 5)
    expect(page.locator("#tokens .point")).to_have_count(5)
    labels = page.locator("#tokens .beside").all_text_contents()
    assert sorted(labels) == [f"model-{n}" for n in range(5)]
    expect(page.locator("#pass-at-k .beside")).to_have_text(["0.500", "0.667"])
    assert clashing_texts(page) == []


def test_a_lone_cell_opens_on_itself_and_has_no_panel_for_a_single_point(open_page):
    page = open_page(make_results(["P", "w"], attempts=1, usage=Usage(60, 900, 0)))
    expect(page.locator("#conclusion")).to_be_visible()
    expect(page.locator("#views:visible, #leaders:visible, figure")).to_have_count(0)
    expect(page.locator("#trace .reply")).to_be_visible()
    assert max(card.bounding_box()["height"] for card in page.locator("#runs .card").all()) < 400


def test_a_cell_shows_its_settings_as_they_were_sent(open_page):
    model = ModelSettings(name="policy", step=0, temperature=0, system="Be <b>brief</b>.")
    sent = make_results(["P"], model=model, sent={"temperature": 0.0}, benchmark_options={"a": 1})
    elsewhere = make_results(["P"], id=2, label="elsewhere", model=None, harness=None)
    page = open_page(sent, elsewhere)
    groups = page.locator("#settings dd")
    expect(groups.first.locator("> span")).to_have_text(
        [
            *("name policy", "api chat", "temperature 0.0", "top_p not sent", "max_tokens 768"),
            *("system Be <b>brief</b>.", "step 0"),
        ]
    )
    expect(groups).to_contain_text(["policy", "max_attempts 3", "a 1", "rules authors"])
    page.get_by_role("button", name="elsewhere").click()
    expect(groups.first).to_contain_text("unknown, as the samples were made elsewhere")


def test_the_search_finds_an_entry_point_and_the_page_holds_no_test(open_files, tmp_path):
    cells = numbered([checkpoint(f"s{n}", n, {"one": ["P", "w"]})[0] for n in (1, 2)])
    problems = [
        Problem(f"T/{n}", "Write it.", name, "SECRET", "[[1]]", '[["SECRET"]]')
        for n, name in enumerate(["add", "has_Close_elements"])
    ]
    runs = [(each.cell.id, run) for each in cells for run in each.all_runs()]
    write_sweep(tmp_path / "a.db", make_info(), [e.cell for e in cells], runs, {1: problems})
    page = open_files(tmp_path / "a.db")
    page.fill("#find", " close_EL")
    assert list(matrix_of(page)) == ["T/1"]
    expect(page.locator("#answers-title")).to_have_text("T/1 has_Close_elements")
    page.get_by_role("button", name="one s2").click()
    page.fill("#search", "add")
    expect(page.locator("#grid [role=rowheader]:visible")).to_have_text(["0 add"])
    assert "SECRET" not in page.content()


def test_without_the_problems_the_search_finds_the_function_of_a_right_answer(open_page):
    results = make_results(["w P"] * 12, attempts=1)
    right = "class Solution:\n    def twoSum(self):\n        def inner(): ...\ndef main(): ..."
    runs = [
        make_run(run.problem, run.sample, "wP"[run.sample], "def main(): ...")
        for run in results.all_runs()
    ]
    runs[7] = make_run("T/3", 1, "P", right)
    page = open_page(CellResults.of(replace(results.cell, model=None), runs))
    page.fill("#search", "twosum")
    expect(page.locator("#grid [role=rowheader]:visible")).to_have_text(["3 twoSum"])


def test_files_of_format_1_have_an_overview_and_their_functions_names(open_files, tmp_path):
    files = [stored.sweep_file(name, tmp_path) for name in ("finished", "half-done")]
    with SweepReader(files[0]) as reader:
        cell = reader.cells()[0]
        problem = reader.problem(cell, cell.problems[-1])
    page = open_files(*files)
    page.fill("#find", problem.entry_point)
    assert list(matrix_of(page)) == [problem.task_id]
    expect(page.locator("#answer-a .reply").first).to_be_visible()
