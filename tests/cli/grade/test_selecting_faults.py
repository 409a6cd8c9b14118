import pytest

from evalmill.benchmarks import load_benchmark
from evalmill.grading import Grader
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.plugins import registry
from evalmill.settings import GradingSettings
from evalmill_cli.grade.pools import Pool
from evalmill_cli.grade.selecting import Selecting
from evalmill_cli.grade.selectors import read_selectors
from evalmill_sandbox.errors import SandboxError


class Gone:
    slots, fingerprint, kind = 1, "gone", "local"

    async def run(self, job, on_records):
        raise SandboxError("It is gone.")


def swallowing(toolbox):
    async def select(replies):
        with pytest.raises(SandboxError):
            await toolbox.run_inputs(replies[0])
        return [0, 1]

    return select


@pytest.mark.parametrize("name", ["agreement", "base-tests", "swallowing"])
async def test_a_fault_of_the_sandbox_is_raised_even_if_a_plugin_swallows_it(monkeypatch, name):
    load, problem = registry.load, load_benchmark("starter").problems[0]
    monkeypatch.setattr(
        registry, "load", lambda group, n: swallowing if n == "swallowing" else load(group, n)
    )
    with Spool() as spool:
        item = BatchItem(problem, spool.put(problem.reference), False, ("", GradingSettings()))
        selecting = Selecting(read_selectors([name]), [Pool(0, "starter", [item, item])], spool, 0)
        with pytest.raises(SandboxError, match="It is gone"):
            await selecting.run(lambda *key: Grader(Gone()), 1)
