import pytest

from tests.support.memory_cluster import MemoryCluster


@pytest.fixture
def cluster(tmp_path):
    made = MemoryCluster(tmp_path)
    yield made
    made.scheduler.close()
