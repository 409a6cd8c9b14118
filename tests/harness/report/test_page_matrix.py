"""The overview's matrix and its two answers, in Chromium."""

import pytest
from playwright.sync_api import expect

from evalmill.report.page import packs
from evalmill.settings import GradingSettings
from tests.support.made_sweeps import in_doubt
from tests.support.made_training import checkpoint
from tests.support.read_page import matrix_of

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

TABLES = {
    1: ["P P", "w w", "w w", "P P", "w w"],
    2: ["P P", "P w", "w w", "P P", "w r"],
    3: ["P P", "P w", "P P", "P r", "s P"],
}


def three_steps(**fields):
    return [
        checkpoint(f"s{step}", step, {"one": table, "two": table[:2]}, **fields)
        for step, table in TABLES.items()
    ]


def answered(page, problem, *sides):
    """A side is its model, its sample, and the letter of its attempt."""
    expect(page.locator("#answers-title")).to_have_text(problem)
    for pane, (model, sample, letter) in zip(page.locator(".answer").all(), sides, strict=True):
        expect(pane.locator("select")).to_have_value(model)
        expect(pane.locator(".samples [aria-pressed=true]")).to_have_text(str(sample))
        expect(pane.locator(".reply pre")).to_contain_text(f"# {letter}")
        expect(pane.locator(".verdict b")).to_have_text("✓ passed" if letter == "P" else "✗ wrong")


def test_it_counts_gains_and_losses_and_puts_the_changed_problems_first(open_run):
    page = open_run(*three_steps())
    expect(page.locator("[role=columnheader]")).to_have_text(
        ["stepgainedlost", "1", "2▲1▼0", "3▲2▼1"]
    )
    assert list(matrix_of(page).items()) == [
        ("T/2", ["0/2", "0/2", "▲2/2"]),
        ("T/3", ["2/2", "2/2", "▼1/2"]),
        ("T/4", ["0/2", "0/2", "▲1/2"]),
        ("T/1", ["0/2", "▲1/2", "1/2"]),
        ("T/0", ["2/2", "2/2", "2/2"]),
    ]
    page.select_option("#against", "s1")
    expect(page.locator("#changes button")).to_have_text(["▲ gained 3", "▼ lost 1"])
    page.locator("#changes [value=lost]").click()
    assert list(matrix_of(page)) == ["T/3"]
    answered(page, "T/3", ("s1", 0, "P"), ("s3", 1, "r"))
    page.locator("[role=columnheader][data-label=s2]").click()
    expect(page.locator("#found")).to_have_text("0 of 5 problems")
    page.locator("#changes [value=lost]").click()
    page.get_by_role("button", name="two", exact=True).click()
    assert list(matrix_of(page)) == ["T/1", "T/0"]


def test_a_problem_that_is_set_aside_or_not_run_is_neither_gained_nor_lost(open_run):
    fair = {"grading": GradingSettings(rules="fair"), "samples": 1}
    (before,) = checkpoint("s1", 1, {"one": ["P", "P", "w"]}, **fair)
    (after,) = checkpoint("s2", 2, {"one": ["w", "", "P"]}, **fair)
    page = open_run([before], [in_doubt(after, {"T/0": "Its reference fails."})])
    assert matrix_of(page) == {"T/2": ["✗", "▲✓"], "T/0": ["✓", ""], "T/1": ["✓", ""]}
    expect(page.locator("#shared")).to_contain_text("of the 1 problem that")


def test_two_answers_stand_side_by_side_and_the_address_keeps_them(open_run):
    page = open_run(*three_steps())
    answered(page, "T/2", ("s2", 0, "w"), ("s3", 0, "P"))
    left, right = (pane.bounding_box() for pane in page.locator(".answer").all())
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    page.locator('[data-problem="T/4"] [role=gridcell]').last.click()
    answered(page, "T/4", ("s2", 0, "w"), ("s3", 1, "P"))
    page.select_option("#answer-a select", "s1")
    page.locator("#answer-b .samples button").first.click()
    answered(page, "T/4", ("s1", 0, "w"), ("s3", 0, "s"))
    page.reload()
    answered(page, "T/4", ("s1", 0, "w"), ("s3", 0, "s"))
    expect(page.locator("#answers")).to_be_in_viewport()
    page.locator("#answer-b").get_by_role("link").click()
    expect(page.locator("#trace h2")).to_have_text("T/4, sample 0")
    expect(page.locator("#trace .reply")).to_contain_text("# s")
    page.get_by_role("button", name="Overview").click()
    answered(page, "T/4", ("s1", 0, "w"), ("s3", 0, "s"))


def test_a_link_that_names_nothing_here_opens_the_defaults(open_run):
    link = "#cell=99&benchmark=x&model=s1&against=x&only=x&problem=x&a=x&b=s2&b-sample=length"
    answered(open_run(*three_steps(), link=link), "T/2", ("s2", 0, "w"), ("s3", 0, "P"))


def test_it_works_by_keyboard_alone(open_run):
    page = open_run(*three_steps())
    for keys, problem, *sides in [
        ("/ Enter ArrowDown", "T/3", ("s2", 0, "P"), ("s3", 1, "r")),
        ("ArrowLeft", "T/3", ("s1", 0, "P"), ("s2", 0, "P")),
        ("Enter Tab ArrowDown ArrowDown Escape ArrowDown", "T/4", ("s3", 1, "P"), ("s2", 0, "w")),
        ("End Control+End", "T/0", ("s2", 0, "P"), ("s3", 0, "P")),
        ("/ 2 Enter", "T/2", ("s2", 0, "w"), ("s3", 0, "P")),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        answered(page, problem, *sides)
    expect(page.locator("#chosen-square")).to_have_accessible_name("T/2, s3: 2 of 2 pass, gained")


def test_a_large_matrix_draws_only_what_is_in_sight_and_reaches_its_far_corner(open_page):
    ends = ["P", *[""] * 998, "w"]
    cells = [checkpoint(f"s{n}", n, {"one": ends}, id=n + 1)[0] for n in range(60)]
    page = open_page(*cells, link="")
    page.focus("#matrix")
    for key in ("End", "Control+End"):
        page.keyboard.press(key)
    expect(page.locator("#chosen-square")).to_have_accessible_name("T/999, s59: 0 of 1 pass")
    expect(page.locator("#chosen-square")).to_be_in_viewport()
    expect(page.locator('[data-problem="T/999"] [role=rowheader]')).to_be_in_viewport()
    assert len(matrix_of(page)) < 50
    page.locator("#matrix").evaluate("matrix => matrix.scrollTo(0, 500 * 22)")
    expect(page.locator('[data-problem="T/502"]')).to_be_in_viewport()
    page.select_option("#cell-list", label="one s41")
    expect(page.locator("#settings")).to_contain_text("step 41")


def test_traces_past_the_limit_are_left_out_and_both_page_and_terminal_say_so(
    open_run, open_files, tmp_path, monkeypatch
):
    # Room for the packs of two models' telling runs, of about 500 bytes each.
    monkeypatch.setattr(packs, "BYTES_OF_TRACES", 1500)
    page = open_run(*(cells[:1] for cells in three_steps()))
    told = "those of 14 of 30 runs. The best models come first, and 2 of 3 cells kept"
    assert told in page.said
    expect(page.locator("#left-out")).to_contain_text(told)
    answered(page, "T/2", ("s2", 0, "w"), ("s3", 0, "P"))
    page.select_option("#answer-a select", "s1")
    expect(page.locator("#answer-a")).to_contain_text("no room for this trace")
    expect(page.locator("#answer-a")).to_contain_text("0.db alone has it")
    expect(page.locator("#answer-a .verdict b")).to_have_text("✗ wrong")

    monkeypatch.setattr(packs, "BYTES_OF_TRACES", 1)
    alone = open_files(tmp_path / "0.db", link="#cell=1&problem=T%2F4&sample=1")
    expect(alone.locator("#trace .reply")).to_contain_text("# w")
    assert "at most" not in alone.said


def test_a_page_that_was_cut_short_says_so(open_run):
    page = open_run(*three_steps(), change=lambda html: html.partition(b'<script type="text/p')[0])
    expect(page.locator("#answer-a .warning")).to_contain_text("cut short")
