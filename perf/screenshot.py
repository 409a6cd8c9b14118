"""The README's picture of a page: `python -m perf.screenshot FILE docs/report.png`."""

import argparse
import io
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from PIL import Image

from evalmill.report.page import write_page
from evalmill.sweepfile import SweepReader
from tests.support.browser import chromium


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("png", type=Path)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--cell", type=int, default=1)
    parser.add_argument("--problem", default="", help="default: the first that was repaired")
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--runs-height", type=int, default=620, help="pixels of grid and trace")
    options = parser.parse_args()
    link = urlencode({key: vars(options)[key] for key in ("cell", "problem", "sample")})
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder, "report.html")
        with SweepReader(options.sweep) as reader, path.open("wb") as file:
            write_page(reader, file)
        page = browser.new_page(
            viewport={"width": 1280, "height": options.runs_height + 24},
            color_scheme="dark" if options.dark else "light",
        )
        page.goto(f"{path.as_uri()}#{link}")
        page.wait_for_selector("#trace h2")
        if page.locator("#trace .diff").count():
            # Folded, so that the feedback and the diff are in the picture.
            page.locator("#trace .reply summary").first.click()
            page.locator("#summary").hover()
        height = page.evaluate("runs.offsetTop + runs.offsetHeight + 12")
        clip = {"x": 0, "y": 0, "width": 1280, "height": height}
        shot = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
    # Lossless: a palette would halve the size, but it changes colours that carry meaning.
    shot.convert("RGB").save(options.png, optimize=True)
    print(f"Wrote {options.png} ({options.png.stat().st_size // 1000} kB).")


if __name__ == "__main__":
    main()
