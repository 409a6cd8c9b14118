"""Small problems, and a sandbox that tells what it was asked."""

from evalmill.benchmarks import Problem
from evalmill.benchmarks.inputs import encode_inputs


def problem(reference, base=((1,), (2,), (3,), (4,)), plus=((10,), (20,)), **options):
    return Problem(
        "Made/0", "", "f", reference, encode_inputs(base), encode_inputs(plus), **options
    )


DOUBLE = problem("def f(x):\n    return 2 * x\n")


class Watched:
    """`before(job)` is awaited ahead of each job, and may return another to run in its place."""

    def __init__(self, sandbox, before=None):
        self._sandbox, self._before = sandbox, before
        self.jobs = []

    def __getattr__(self, name):
        return getattr(self._sandbox, name)

    def count(self, role="candidate"):
        return sum(job.role == role for job in self.jobs)

    async def run(self, job, on_records):
        self.jobs.append(job)
        if self._before and job.role == "candidate":
            job = await self._before(job) or job
        return await self._sandbox.run(job, on_records)
