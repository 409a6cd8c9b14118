"""Environments: the interpreter and the packages that a benchmark's programs run with."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Environment:
    """An environment: Docker builds the folder `recipe`, and a local sandbox lends `packages`."""

    recipe: Path
    packages: tuple[str, ...]


DEFAULT_ENVIRONMENT = "python"
ENVIRONMENTS = {
    DEFAULT_ENVIRONMENT: Environment(
        Path(__file__).with_name("image"), ("mpmath", "numpy", "sympy", "typing_extensions")
    ),
}
