"""From one row of a user's file to a program's grade."""

import json

from evalmill import Reply
from evalmill.benchmarks import parse_benchmark
from evalmill.grading import Grader
from evalmill.settings import GradingSettings


def problem_of(row, **options):
    row = {"task_id": "Team/0", "prompt": "Do it.", **row}
    return parse_benchmark("team", json.dumps(row), options=options).problems[0]


async def graded(sandbox, row, reply, continues=False, **settings):
    grader = Grader(sandbox, GradingSettings(**settings))
    return (await grader.grade_reply(problem_of(row), Reply(reply), continues))[1]
