import pytest

from tests.sandbox.hosts import own_group


@pytest.fixture
def group(monkeypatch):
    with own_group() as group:
        group.hold_boxes(monkeypatch)
        yield group
