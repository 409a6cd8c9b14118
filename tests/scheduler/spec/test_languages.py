"""The key `language`, which makes a cell for each."""

import pytest

from evalmill.errors import InputError
from evalmill_scheduler.spec import Override, read_submission, resolve
from tests.support.kinds_text import echo_row, lines
from tests.support.language_rows import multipl_e_row
from tests.support.sweep_text import model, sweep_of

OWN = lines(echo_row(0), echo_row(1))


def cells(top, own=OWN):
    return sweep_of(f"{top}\n{model()}", own=own).cells


def test_each_language_is_a_cell_with_its_own_column_and_environment():
    made = cells('benchmark = "own"\nlanguage = ["C++", "rust", "python"]\nproblems = ["IO/1"]')
    assert [(each.label, each.column, each.benchmark.environment) for each in made] == [
        ("own cpp", "own cpp", "cpp"),
        ("own rust", "own rust", "rust"),
        ("own", "own", "python"),
    ]
    assert len({problem.digest for each in made for problem in each.problems}) == 3
    assert made[0].benchmark_options == {"language": "cpp"}


def test_a_tables_language_comes_before_the_sweeps():
    top = 'benchmark = ["own", { name = "own", label = "x", language = ["js", "sh"] }]'
    made = cells(f'{top}\nlanguage = "go"')
    assert [each.label for each in made] == ["own go", "x javascript", "x bash"]


def test_the_flag_comes_before_both(tmp_path):
    (tmp_path / "own.jsonl").write_text(OWN)
    top = 'benchmark = { name = "own.jsonl", language = "go" }\n'
    (tmp_path / "s.toml").write_text(top + model())
    flag = Override("--language", ("language",), ["java"])
    (cell,) = resolve(read_submission(tmp_path / "s.toml", overrides=[flag])).cells
    assert cell.column == "own java"


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ('benchmark = "own"\nlanguage = ["js", "javascript"]', 'has "javascript" twice'),
        ('benchmark = "own"\nlanguage = "cobol"', 'There is no language "cobol"'),
        ('benchmark = "own"\nlanguage = []', "language"),
        ('benchmark = { name = "own", language = 3 }', "must be a name or a list"),
        ('benchmark = ["own", "starter"]\nlanguage = "go"', "starter cannot be run in go"),
        ('benchmark = { name = "own", environment = "cpp" }', "environment"),
        (
            'benchmark = { name = "own", language = "go", environment = "pytest" }',
            "own go is in go, which does not run in the environment pytest",
        ),
    ],
)
def test_a_language_that_cannot_be_had_is_refused(top, message):
    with pytest.raises(InputError, match=message):
        cells(top)


def test_a_file_in_a_language_needs_no_key():
    (cell,) = cells('benchmark = "own"', lines(multipl_e_row()))
    assert (cell.column, cell.benchmark.environment) == ("own", "bash")
