"""Small benchmarks of the stdio and suite kinds, as the text of a user's file."""

import json

ECHO = "print(input())"


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def echo_row(number, length=3, **more):
    """Its tests are all hidden. With a `length` above 32 KiB they are stored."""
    texts = [f"{letter * length}{number}\n" for letter in "ab"]
    row = {"task_id": f"IO/{number}", "prompt": "Print the line.", "inputs": texts}
    return row | {"outputs": texts} | more


def contest_row(name, public, private, starter="", date="2025-01-01", **metadata):
    """A row as LiveCodeBench has them. A test is an input and an output."""

    def tests(pairs):
        kind = "functional" if starter else "stdin"
        return json.dumps([{"input": a, "output": b, "testtype": kind} for a, b in pairs])

    return {
        "question_title": name,
        "question_content": f"Solve {name}.",
        "platform": "leetcode" if starter else "atcoder",
        "question_id": name,
        "contest_id": "c1",
        "contest_date": f"{date}T00:00:00",
        "starter_code": starter,
        "difficulty": "easy",
        "public_test_cases": tests(public),
        "private_test_cases": tests(private),
        "metadata": json.dumps(metadata),
    }


def suite_row(**more):
    return {
        "task_id": "Team/0",
        "prompt": 'def half(n):\n    """Half of n."""\n',
        "entry_point": "half",
        "canonical_solution": "    return n // 2\n",
        "test": "def check(candidate):\n    assert candidate(8) == 4\n",
    } | more


def fenced(code):
    return f"```python\n{code}\n```"
