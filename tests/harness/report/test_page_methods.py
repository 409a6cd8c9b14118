from itertools import pairwise

import pytest

from evalmill import analysis
from evalmill.reply import UNKNOWN_USAGE
from tests.support.made_methods import Method, made_cells
from tests.support.made_sweeps import HOSTILE, make_results

pytestmark = pytest.mark.slow


def test_the_curve_has_the_figures_of_the_json_and_no_two_names_overlap(open_page, tmp_path):
    methods = [Method(f"method {n}", attempts=3, longer=1 + n, lift=n / 99) for n in range(9)]
    methods.append(Method(HOSTILE, candidates=4))
    page = open_page(*made_cells(methods, 20, 2), link="")
    [curve] = analysis.report(tmp_path / "a.db")["methods"]
    assert page.inner_text(".winner").startswith(curve["conclusion"][:40])
    drawn = page.eval_on_selector_all(
        '[data-line="method 3"] .point', "all => all.map(e => [+e.dataset.tokens, +e.dataset.mean])"
    )
    assert drawn == [[e["tokens"], e["score"]["mean"]] for e in curve["lines"][3]["points"]]
    counts = [page.locator(f".series.{role}").count() for role in ("method", "again", "ceiling")]
    assert counts == [10, 1, 1]
    for width in (1280, 420):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("drawPlots()")
        boxes = [each.bounding_box() for each in page.locator(".series text").all()]
        assert all(b - a >= 14 for a, b in pairwise(sorted(box["y"] for box in boxes)))
        assert all(box["x"] + box["width"] <= width for box in boxes)
    page.click("#methods summary")
    assert "method 3, 2 attempts" in page.inner_text("#methods table")
    assert page.evaluate("window.owned") is None


def test_without_token_counts_the_page_says_why_there_is_no_curve(open_page):
    page = open_page(make_results(["P wP"], usage=UNKNOWN_USAGE))
    assert "no token counts" in page.inner_text("#methods")
    assert page.locator("#methods svg").count() == 0
