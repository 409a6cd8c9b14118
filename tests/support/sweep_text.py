"""Sweeps from TOML text."""

import json
import tomllib

from evalmill_scheduler.spec import Submission, resolve

TOP = 'benchmark = "starter"\n'
URL = "http://model.invalid/v1"


def model(name="m", *, table="[model]", url=URL, more=""):
    return f'{table}\nname = "{name}"\nurl = "{url}"\n{more}\n'


def helper(label, more=""):
    return model(f"{label}-model", table="[[helper]]", more=f'label = "{label}"\n{more}')


def sweep_of(text, **uploads):
    return resolve(Submission(sweep=tomllib.loads(text), benchmarks=uploads))


def benchmark_text(prefix, size):
    problems = (
        {
            "task_id": f"{prefix}/{number}",
            "prompt": 'def same(x):\n    """Return x."""\n',
            "entry_point": "same",
            "canonical_solution": "    return x\n",
            "base_input": [[1]],
            "plus_input": [[2]],
            "atol": 0,
        }
        for number in range(size)
    )
    return "".join(json.dumps(problem) + "\n" for problem in problems)
