"""A picture of a report's page: `python -m perf.screenshot [FILE...] docs/report.png`.

With no sweep file it makes the README's. That is of scripted checkpoints, which are named so.
"""

import argparse
import io
import tempfile
from pathlib import Path

from PIL import Image

from evalmill.report.page import write_page
from perf.scripted_checkpoints import evaluate_checkpoints
from tests.support.browser import chromium

WIDTH = 1280
CURVE_WIDTH = 1040


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", type=Path, nargs="*")
    parser.add_argument("png", type=Path)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--link", default="", help="what follows the # of the page's address")
    parser.add_argument("--window", type=int, default=640, help="its height sizes the matrix")
    parser.add_argument("--methods", action="store_true", help="only the curve of the methods")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sweeps = options.sweeps or evaluate_checkpoints(Path(folder))
        path = Path(folder, "report.html")
        with path.open("wb") as file:
            write_page({sweep: sweep.name for sweep in sweeps}, file)
        with chromium() as browser:
            page = browser.new_page(
                viewport={
                    "width": CURVE_WIDTH if options.methods else WIDTH,
                    "height": options.window,
                },
                color_scheme="dark" if options.dark else "light",
            )
            page.goto(f"{path.as_uri()}#{options.link}")
            page.wait_for_selector("article:visible")
            shot = Image.open(io.BytesIO(_curve(page) if options.methods else _top(page)))
    # Lossless: a palette would halve the size, but it changes colours that carry meaning.
    shot.convert("RGB").save(options.png, optimize=True)
    print(f"Wrote {options.png} ({options.png.stat().st_size // 1000} kB).")


def _top(page) -> bytes:
    last = page.locator("#problems:visible, #runs:visible")
    height = last.evaluate("last => last.offsetTop + last.offsetHeight + 14")
    return page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


def _curve(page) -> bytes:
    if not (figure := page.query_selector("figure.methods")):
        raise SystemExit("No cell has several attempts or candidates, so there is no curve.")
    figure.evaluate("figure => figure.style.padding = '14px'")
    return figure.screenshot()


if __name__ == "__main__":
    main()
