import re

import pytest

from evalmill_scheduler.spec import limits
from evalmill_scheduler.spec.schema import TABLES
from tests.support.needs import ROOT
from tests.support.sweep_text import sweep_of

PAGE = (ROOT / "docs" / "sweeps.md").read_text()
EXAMPLES = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.slow
def test_each_example_makes_the_cells_that_it_lists(datasets):
    assert EXAMPLES
    for example in EXAMPLES:
        sweep = sweep_of(example)
        listed = "; ".join(re.findall(r"# Cells: (.*)", example)).split("; ")
        assert [cell.label for cell in sweep.cells] == listed
        assert sweep.warnings == ()


def test_every_key_has_a_row_or_a_section():
    keys = {key for path, table in TABLES.items() if len(path) < 2 for key in table.model_fields}
    assert keys == set(re.findall(r"^(?:\||##) `\[*(\w+)", PAGE, re.MULTILINE))


def test_the_limits_stated_are_the_limits_enforced():
    stated = re.findall(r"\| ([\d,]+) ?(\w*) ?\|$", PAGE.split("## Limits")[1], re.MULTILINE)
    units = {"KiB": 2**10, "MiB": 2**20}
    figures = [int(figure.replace(",", "")) * units.get(unit, 1) for figure, unit in stated]
    assert sorted(figures) == sorted(v for k, v in vars(limits).items() if k.startswith("MAX_"))
