"""The page's overview, in Chromium: the table and its plots."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from evalmill.settings import GradingSettings
from evalmill.sweepfile.records import Stop, shuffled
from tests.support.in_process import report_json
from tests.support.made_sweeps import HOSTILE, make_results, save
from tests.support.made_training import checkpoint, numbered, save_each, skilled_table
from tests.support.read_page import clashing_texts, matrix_of, points_of, table_of

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


def solving(count, of=40):
    return ["P"] * count + ["w"] * (of - count)


def at_step(step, one, two, **more):
    return checkpoint(f"step-{step}", step, {"one": solving(one), "two": solving(two)}, **more)


def training_run():
    """The steps are uneven, and their files out of order."""
    return [at_step(1000, 30, 20), at_step(100, 4, 8), at_step(400, 31, 20), at_step(200, 10, 12)]


def test_it_opens_on_the_choice_and_the_table_of_the_report(open_files, tmp_path):
    files = save_each(tmp_path, *training_run())
    page, report = open_files(*files), report_json(*files)
    expect(page.locator("#choice")).to_have_text(report["choice"])
    expect(page.locator("#choice")).to_be_in_viewport()
    expect(page.locator("#summary")).to_be_hidden()
    rows = [(r["label"], r["standing"], r["one"], r["average"]) for r in table_of(page)]
    assert rows == [
        ("step-400", "best", 0.775, pytest.approx(0.6375)),
        ("step-1000", "tied", 0.75, 0.625),
        ("step-200", "behind", 0.25, 0.275),
        ("step-100", "behind", 0.1, pytest.approx(0.15)),
    ]
    expect(page.locator(".standing")).to_have_text(["★ best", "≈ tied"])
    last, squares = report["leaderboard"][-1], page.locator("[data-label=step-100] td")
    behind = last["behind"]
    expect(squares.nth(3)).to_have_text(f"0.150 [{last['low']:.3f}, {last['high']:.3f}] 100 tokens")
    expect(squares.last).to_contain_text(f"[{behind['low']:.3f}, {behind['high']:.3f}]")
    expect(page.locator("#board-notes")).to_contain_text("Its own interval is corrected")


def test_each_benchmark_has_a_curve_whose_band_and_steps_are_where_the_axes_say(open_run):
    page = open_run(*training_run())
    expect(page.locator(".curve h2")).to_have_text(["average", "one", "two"])
    assert [p["mean"] for p in points_of(page, "two")] == [0.2, 0.3, 0.5, 0.5]
    points, plot = points_of(page, "one"), page.locator("figure[data-column=one]")
    assert [p["step"] for p in points] == [100, 200, 400, 1000]
    expect(plot.locator(".beside")).to_have_text(["0.775", "0.100", "0.250", "0.750"])

    def corners(selector):
        pairs = plot.locator(selector).get_attribute("points").split()
        return [tuple(map(float, pair.split(","))) for pair in pairs]

    def tick(text, axis):
        return float(plot.locator(f"text:text-is('{text}')").get_attribute(axis))

    def step(x):
        return 200 + 800 * (x - tick("200", "x")) / (tick("1,000", "x") - tick("200", "x"))

    def score(y):
        return (tick("0", "y") - 4 - y) / (tick("0", "y") - tick("1.0", "y"))

    drawn = [value for x, y in corners("polyline") for value in (step(x), score(y))]
    assert drawn == pytest.approx([p[key] for p in points for key in ("step", "mean")])
    band = [*(p["high"] for p in points), *(p["low"] for p in reversed(points))]
    assert [score(y) for _, y in corners(".band")] == pytest.approx(band)


def test_variants_have_a_line_each_and_no_label_covers_another(open_run):
    def variant(step, heat):
        tables = {"one": skilled_table("one", 30, 1, step / 500 - heat)}
        return checkpoint(f"t{heat}-{step}", step, tables, {"temperature": heat})

    run = [variant(step, heat) for step in range(100, 1300, 100) for heat in (0.2, 0.8)]
    page = open_run(*run, checkpoint("shipped", None, {"one": solving(18, 30)}))
    names = ["temperature=0.2", "temperature=0.8"]
    expect(page.locator(".curve .legend span")).to_have_text(names)
    expect(page.locator("#matrix .lines")).to_have_text(names)
    expect(page.locator('[data-line="temperature=0.8"] .point')).to_have_count(12)
    expect(page.locator(".level")).to_have_attribute("data-mean", "0.6")
    expect(page.locator(".curve .beside")).to_contain_text(["shipped 0.600", *names])
    # The first step of a line follows nothing, though another line's last stands before it.
    expect(page.locator('#matrix [data-label="t0.8-100"] .better')).to_be_empty()
    assert clashing_texts(page) == []
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.querySelector('.plot').drawnAt < 390")
    assert (clashing_texts(page), page.evaluate("document.documentElement.scrollWidth")) == (
        [],
        390,
    )


def test_models_without_steps_are_labelled_points_and_no_curve(open_run):
    page = open_run(*(checkpoint(n, None, {"one": solving(s)}) for n, s in [("a", 9), ("b", 30)]))
    expect(page.locator(".curve")).to_have_count(0)
    expect(page.locator(".points .beside")).to_have_text(["b 0.750", "a 0.225"])
    expect(page.locator(".points .interval")).to_have_count(2)
    expect(page.locator("#against")).to_have_value("b")


def test_a_stopped_cell_is_no_score_and_counts_only_its_finished_prefix(open_run):
    stop = Stop("worse", "step-200", "another file's", -0.5, -0.9, -0.1, 10)
    (whole,) = checkpoint("step-300", 300, {"one": solving(0)}, stops=(stop,))
    order = shuffled(0, "one", whole.cell.problems)
    stopped = replace(whole, runs={p: whole.runs[p] for p in [*order[:10], order[20]]})
    others = [checkpoint(f"step-{s}", s, {"one": solving(s // 5)}) for s in (100, 200)]
    page = open_run(*others, [stopped], link="#model=step-300")
    row = page.locator("#leaderboard [data-label=step-300]")
    expect(row).to_contain_text("not ranked")
    expect(row.locator("[data-column=one]")).to_have_text("stopped at 27%")
    assert [p["step"] for p in points_of(page, "one")] == [100, 200]
    expect(page.locator("#board-notes")).to_contain_text("confidence sequence -0.900 to -0.100")
    expect(page.locator("[data-column=behind]")).to_have_count(0)
    expect(page.locator("#changes [value=lost]")).to_have_text("▼ lost 10")
    expect(page.locator("#apart")).to_contain_text("step-300: It was stopped early")
    row.get_by_role("link").click()
    expect(page.locator(".tile .name")).to_have_text(["pass@1, until the stop"])
    expect(page.locator("#charts figure")).to_have_count(0)
    expect(page.locator("#fates button").last).to_have_text("skipped by the stop 29")


def test_a_cell_under_other_rules_has_no_rank_and_joins_the_matrix_only_with_a_caution(open_run):
    fair = checkpoint("fair", 300, {"one": solving(40)}, grading=GradingSettings(rules="fair"))
    page = open_run(*(checkpoint(f"s{s}", s, {"one": solving(s // 10)}) for s in (100, 300)), fair)
    assert [row["standing"] for row in table_of(page)] == ["best", "behind", "unranked"]
    expect(page.locator("#board-notes .warning").first).to_contain_text("different rules")
    expect(page.locator("#curves .point")).to_have_count(2)
    assert {len(squares) for squares in matrix_of(page).values()} == {2}
    expect(page.locator("#apart")).to_be_hidden()
    page.get_by_role("button", name="one, all its cells").click()
    assert {len(squares) for squares in matrix_of(page).values()} == {3}
    expect(page.locator("#apart")).to_contain_text("under different rules")


def test_a_score_leads_to_its_cell_and_back(open_run):
    page = open_run(*training_run())
    page.locator("[data-label=step-200] [data-column=two] a").click()
    expect(page.locator("#conclusion")).to_contain_text("is 0.300")
    expect(page.locator("#leaderboard")).to_be_hidden()
    page.get_by_role("button", name="step-100 on one").click()
    expect(page.locator("#conclusion")).to_contain_text("is 0.100")
    page.go_back()
    expect(page.locator("#conclusion")).to_contain_text("is 0.300")
    page.go_back()
    expect(page.locator("#leaderboard")).to_be_visible()


def test_one_model_has_its_conclusions_and_no_empty_panel(open_page):
    page = open_page(*numbered(at_step(100, 4, 8)), link="")
    expect(page.locator(".conclusion")).to_contain_text(["is 0.100", "is 0.200"])
    expect(page.locator(".card:visible")).to_have_count(1)


def test_a_sweep_with_repair_says_on_the_overview_whether_it_helped(open_page, tmp_path):
    cells = [make_results(["wP P", "ww P"], attempts=n, id=n, label=f"up to {n}") for n in (2, 3)]
    page = open_page(*cells, link="")
    cells = report_json(tmp_path / "a.db")["cells"]
    sentences = [f"{cell['label']}: {cell['conclusion']}" for cell in cells]
    expect(page.locator(".conclusion")).to_have_text(sentences)
    expect(page.locator("[data-column=toy] a").first).to_contain_text("†")


def test_by_slices_the_page_of_several_files_and_of_one_cell(open_files, tmp_path):
    tags = {"difficulty": ("easy",) * 10 + ("hard",) * 30}
    files = save_each(tmp_path, at_step(1, 10, 0, tags=tags), at_step(2, 25, 0, tags=tags))
    page = open_files(*files, "--by", "difficulty")
    expect(page.locator("#slices h2")).to_have_text(["one by difficulty", "two by difficulty"])
    expect(page.locator("#slices tbody tr").first).to_have_text(re.compile(r"step-21.000.*0.500"))
    alone = save(tmp_path / "alone.db", at_step(1, 5, 0, tags=tags)[0])
    page = open_files(alone, "--by", "difficulty")
    expect(page.locator("#slices tbody tr").first).to_have_text(re.compile(r"easy100.500"))


def test_hostile_text_stays_text_on_the_overview_and_in_its_address(open_run):
    fields = {"text": HOSTILE, "problems": (HOSTILE, "__proto__")}
    run = [
        checkpoint(
            f"{HOSTILE}{n}", n % 2, {HOSTILE: table}, {"name": HOSTILE * (n // 2 + 1)}, **fields
        )
        for n, table in enumerate([["P", "w"], ["w", "w"], ["P", "P"], ["w", "P"]])
    ]
    page = open_run(*run)
    page.locator("#matrix [role=gridcell]").last.click()
    chosen = page.locator("#answers").inner_text()
    page.reload()
    expect(page.locator("#answers .reply pre").first).to_contain_text("<script>window.owned=1")
    for text in ("#choice", "#leaderboard", ".curve", "#matrix", "#answers"):
        expect(page.locator(text)).to_contain_text("</script>")
    assert page.locator("#answers").inner_text().split("\n")[0] == chosen.split("\n")[0]
    assert page.evaluate("[window.owned, document.images.length]") == [None, 0]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
