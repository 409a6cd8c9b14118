import pytest

from evalmill.errors import InputError
from evalmill_sandbox.environments import ENVIRONMENTS, environment_for
from evalmill_scheduler.protocol.allowance import Allowance


def test_built_in_environments_need_no_leave():
    assert {Allowance().refusal(name) for name in ENVIRONMENTS} == {""}


@pytest.mark.parametrize(
    ("listed", "wanted", "refused"),
    [
        ([], "pandas", True),
        (["Pandas"], "pandas==2.2.3", False),
        (["pandas == 2.2.3"], "pandas==2.2.3", False),
        (["pandas==2.2.3"], "pandas==2.0.0", True),
        (["pandas==2.2.3"], "pandas", True),
        (["pandas"], "pandas[all]", True),
        (["pandas"], "pandas-stubs", True),
    ],
)
def test_a_requirement_must_be_listed(listed, wanted, refused):
    refusal = Allowance(listed).refusal(environment_for([wanted, "pytest"]))
    assert bool(refusal) == refused
    assert refusal.endswith(f"with --allow-requirement '{wanted}'.") == refused


def test_a_url_cannot_be_allowed():
    with pytest.raises(InputError, match="--allow-requirement"):
        Allowance(["x @ https://example.invalid/x.whl"])


def test_another_version_of_pytest_is_the_operators_to_allow():
    assert Allowance().refusal("python+pytest==3.0.0")
    assert not Allowance(["pytest"]).refusal("python+pytest==3.0.0")
