"""A user's rows whose tests are code in a language other than Python."""

from evalmill.benchmarks import wording
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape, optional_text
from evalmill.benchmarks.shapes.program import joined
from evalmill.benchmarks.shapes.suites import TEST_CODE, suite_text
from evalmill.benchmarks.tiers import EMPTY
from evalmill.files.json_records import Record
from evalmill.languages import PYTHON, known_name
from evalmill.languages.python.syntax import parse


def read(record: Record, reading: Reading) -> Problem:
    language, prompt = fields.language_of(record), fields.prompt_of(record)
    name = fields.prompt_of(record, "entry_point").strip()
    solution = optional_text(record, *fields.REFERENCE_FIELDS)
    visible = optional_text(record, "public_test").strip()
    options = {"reference_vouches": True, **fields.time_limit(record)}
    if prompt.rstrip().endswith("{"):
        asking = wording.of_a_start(language, prompt)
        # A whole program opens every brace that it closes.
        is_rest = solution.count("}") > solution.count("{")
        solution = joined(prompt, solution) if is_rest else solution
    else:
        options["prose"], asking = True, wording.of_words(language)
        prompt = prompt if name in prompt else f"{prompt.rstrip()}\nCall it `{name}`."
    return Problem(
        fields.any_id(record),
        prompt,
        name,
        solution,
        suite_text("program", visible) if visible else EMPTY,
        suite_text("program", fields.prompt_of(record, "test")),
        kind="suite",
        language=language,
        options=options,
        asking=asking,
    )


def _is_built(record: Record) -> bool:
    """Beside Python's tests, the field may well mean the language of the prompt."""
    language = known_name(str(record.fields["language"]))
    return language != PYTHON if language else not parse(str(record.fields["test"]))


_FIELDS = (*fields.OWN_FIELDS, "test", "public_test")
BUILT_TEST_CODE = Shape(TEST_CODE.name, ("language", "test"), _FIELDS, read, fits=_is_built)
