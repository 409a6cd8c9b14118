"""Which environments a cluster may build. Building one brings in other people's code."""

from collections.abc import Iterable

from packaging.requirements import Requirement

from evalmill.errors import InputError
from evalmill_sandbox.environments import environment_for, requirements_of


class Allowance:
    """The requirements that an operator lists. A bare name allows any version of its package."""

    def __init__(self, requirements: Iterable[str] = ()) -> None:
        try:
            name = environment_for(requirements)
            self._listed = set(requirements_of(name) or [name] * (name == "pytest"))
        except ValueError as error:
            raise InputError(f"--allow-requirement: {error}") from None

    def refusal(self, environment: str) -> str:
        """Empty if the environment is built in, or adds only listed requirements."""
        if not (others := [each for each in requirements_of(environment) if not self._has(each)]):
            return ""
        flags = " ".join(f"--allow-requirement '{each}'" for each in others)
        return (
            f"The operator has not allowed {', '.join(others)}. The scheduler and the workers "
            f"must be started with {flags}."
        )

    def _has(self, requirement: str) -> bool:
        # pytest is a built-in environment, so its pinned version may be added to any other.
        if requirement == "pytest" or requirement in self._listed:
            return True
        try:
            parsed = Requirement(requirement)
        except ValueError:
            return False
        # An extra brings in further packages.
        return parsed.name in self._listed and not parsed.extras
