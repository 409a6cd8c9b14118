from itertools import count

import pytest

from tests.support.in_process import evalmill
from tests.support.made_sweeps import save
from tests.support.made_training import save_each


@pytest.fixture
def open_files(browser, tmp_path):
    """Any error in the page, and any request but for the file itself, fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(120_000)
    numbers, faults = count(), []

    def open_files(*arguments, link="", change=None):
        path = tmp_path / f"report-{next(numbers)}.html"
        said = evalmill("report", *arguments, "--html", path).stderr
        if change:
            path.write_bytes(change(path.read_bytes()))
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        page.goto(path.as_uri() + link)
        page.said = " ".join(said.split())
        return page

    yield open_files
    context.close()
    assert faults == []


@pytest.fixture
def open_page(open_files, tmp_path):
    """One file with these cells, opened on the first."""

    def open_page(*cells, link=None, **info):
        link = "#cell=1" * (len(cells) > 1) if link is None else link
        return open_files(save(tmp_path / "a.db", *cells, **info), link=link)

    return open_page


@pytest.fixture
def open_run(open_files, tmp_path):
    """A file for each checkpoint."""
    return lambda *checkpoints, **how: open_files(*save_each(tmp_path, *checkpoints), **how)
