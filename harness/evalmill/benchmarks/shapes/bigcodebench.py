"""BigCodeBench's rows, and its authors' rules as each problem's options."""

from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape
from evalmill.benchmarks.shapes.suites import suite_text
from evalmill.benchmarks.tiers import EMPTY
from evalmill.files.json_records import Record

_HEAVY = (
    *("numpy", "numpy.testing", "pandas", "pandas.testing", "matplotlib.pyplot"),
    *("matplotlib.backends.backend_agg", "scipy.stats", "seaborn", "sklearn.cluster"),
    *("sklearn.decomposition", "sklearn.ensemble", "sklearn.linear_model", "sklearn.metrics"),
    *("sklearn.feature_extraction.text", "sklearn.model_selection", "sklearn.preprocessing"),
)
_OPTIONS = {
    "seconds": 241,
    "module": "__test__",
    "classes": ["TestCases"],
    "heavy": list(_HEAVY),
    "reference_vouches": True,
}
_PREDEFINED = "import os, sys\nfrom os import environ\n"
_CHAT = (
    "Solve the following problem with a self-contained Python script, in a markdown code block:\n"
)
_STOP = (*("\nif __name__", "\nprint(", "\ndef ", "\nclass ", "\nimport ", "\nfrom ", "\nassert "),)


def read(record: Record, reading: Reading) -> Problem:
    instruct = reading.split == "instruct"
    prompt = fields.prompt_of(record, f"{reading.split}_prompt")
    solution = fields.optional_text(record, "canonical_solution")
    # The authors' calibration, which supplies the imports that a model forgot.
    prelude = f"{_PREDEFINED}{record.text('code_prompt')}\n    pass\n"
    options: dict[str, Any] = {
        **_OPTIONS,
        "prelude": prelude,
        "authors": {"one_file": True},
    }
    asking: dict[str, Any] = {"chat": f"{_CHAT}```\n{{prompt}}\n```\n", "stop": list(_STOP)}
    if instruct:
        options["prose"] = True
        asking = {
            "chat": f"{_CHAT}{{prompt}}\n",
            "completions": f"{_CHAT}{{prompt}}\n\n```python\n",
            "stop": ["\n```"],
        }
    return Problem(
        fields.task_id_of(record),
        prompt,
        fields.function_name(record, record.text("entry_point")),
        solution and f"{record.text('complete_prompt')}\n{solution}",
        EMPTY,
        suite_text("unittest", fields.prompt_of(record, "test")),
        kind="suite",
        options=options,
        asking=asking,
    )


def calibration(problem: Problem) -> str:
    """What the authors' grader puts before a solution. Another benchmark's problem has none."""
    prelude: str = problem.options.get("prelude", "")
    return prelude.removeprefix(_PREDEFINED) if prelude.startswith(_PREDEFINED) else ""


_FIELDS = (
    *("task_id", "complete_prompt", "instruct_prompt", "code_prompt", "canonical_solution"),
    *("test", "entry_point", "doc_struct", "libs"),
)
BIGCODEBENCH = Shape("BigCodeBench", ("complete_prompt", "test"), _FIELDS, read, "bigcodebench")
