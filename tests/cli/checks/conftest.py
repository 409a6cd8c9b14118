import pytest

from evalmill.benchmarks import hub
from evalmill.benchmarks.evalplus_data import HUMANEVAL, MBPP, Dataset
from evalmill.benchmarks.published import PUBLISHED


@pytest.fixture
def no_datasets(monkeypatch, tmp_path):
    """A machine that has none of them, and where a download fails the test."""

    def download(*_):
        pytest.fail("it was downloaded")

    for each in (HUMANEVAL, MBPP, *PUBLISHED.values()):
        monkeypatch.delenv(each.variable, raising=False)
    monkeypatch.setenv("EVALMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Dataset, "_url_and_cache", lambda self: ("", tmp_path / "absent"))
    monkeypatch.setattr(Dataset, "_download", download)
    monkeypatch.setattr(hub, "download", download)
