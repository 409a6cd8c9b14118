"""Environments: the interpreter and the packages that a benchmark's programs run with."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from evalmill_sandbox.errors import SandboxError
from evalmill_sandbox.toolchain import Toolchain

RECIPES = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Environment:
    """An environment: Docker builds the folder `recipe`, and a local sandbox lends `packages`.

    One with `requirements` or `pins` is built as a folder instead, which every sandbox shows.
    `requirements` are added to the recipe's packages, from wheels only. `pins` is a file that
    lists every package, and is trusted to run their installers. `conda` names a Python of the
    environment's own and the programs beside it, and `nltk_data` the parts of NLTK's data.
    A language's has a `toolchain` in its folder, beside the default Python.
    """

    recipe: Path
    packages: tuple[str, ...]
    name: str = "python"
    requirements: tuple[str, ...] = ()
    pins: Path | None = None
    conda: tuple[str, ...] = ()
    nltk_data: tuple[str, ...] = ()
    toolchain: Toolchain | None = None

    @property
    def has_python(self) -> bool:
        """Whether its folder has the Python that its boxes run."""
        return bool(self.requirements or self.pins)

    @property
    def has_folder(self) -> bool:
        return self.has_python or self.toolchain is not None


def pins_in(file: Path) -> tuple[str, ...]:
    return tuple(line for line in file.read_text("utf-8").splitlines() if line[:1].isalnum())


DEFAULT_ENVIRONMENT = "python"
_PYTHON = Environment(
    Path(__file__).with_name("image"), ("mpmath", "numpy", "sympy", "typing_extensions")
)
ENVIRONMENTS = {
    DEFAULT_ENVIRONMENT: _PYTHON,
    "pytest": replace(_PYTHON, name="pytest", requirements=pins_in(RECIPES / "pytest.txt")),
    "bigcodebench": replace(
        _PYTHON,
        name="bigcodebench",
        pins=RECIPES / "bigcodebench.txt",
        # Tk links to libX11 even where no window opens.
        conda=("python ==3.10.22", "procps-ng", "unzip", "xorg-libx11", "zip"),
        nltk_data=(
            "corpora/stopwords",
            "corpora/words",
            "sentiment/vader_lexicon",
            "taggers/averaged_perceptron_tagger",
            "tokenizers/punkt",
        ),
    ),
}

_WITH = f"{DEFAULT_ENVIRONMENT}+"
# PEP 508 lets `===` be followed by nearly anything, and takes a file's name for a package's.
_PLAIN = re.compile(r"[A-Za-z0-9 ._,()\[\]<>=!~*+-]+")
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".txt")


def environment_for(requirements: Iterable[str]) -> str:
    """The name of the default environment with these packages added.

    Raises ValueError for anything but a package's name with optional extras and versions.
    """
    wanted = sorted({_normalised(text) for text in requirements})
    if wanted == ["pytest"]:
        return "pytest"
    return _WITH + " ".join(wanted) if wanted else DEFAULT_ENVIRONMENT


def requirements_of(name: str) -> tuple[str, ...]:
    """The packages that a name from `environment_for` adds. A built-in environment adds none."""
    return tuple(name.removeprefix(_WITH).split()) if name.startswith(_WITH) else ()


def environment_names() -> list[str]:
    return list(dict.fromkeys([*ENVIRONMENTS, *sorted(_languages())]))


def environment_named(name: str) -> Environment:
    if name in ENVIRONMENTS:
        return ENVIRONMENTS[name]
    if name in _languages():
        return replace(_PYTHON, name=name, toolchain=_toolchain_of(_languages()[name]))
    if not (requirements := requirements_of(name)):
        raise SandboxError(
            f"There is no environment {name!r}, only {', '.join(environment_names())}, and "
            f"{_WITH}PACKAGES. If a newer evalmill named it, upgrade evalmill."
        )
    # A name may come from a file or over the network, and its words go to an installer.
    try:
        canonical = environment_for(requirements)
    except ValueError as error:
        raise SandboxError(f"There is no environment {name!r}. {error}") from None
    if canonical != name:
        raise SandboxError(f"There is no environment {name!r}. Write it as {canonical!r}.")
    return replace(_PYTHON, name=name, requirements=requirements)


@functools.cache
def _languages() -> dict[str, EntryPoint]:
    """Each installed language has an environment of its name."""
    return {point.name: point for point in entry_points(group="evalmill.languages")}


def _toolchain_of(language: EntryPoint) -> Toolchain:
    try:
        toolchain: Toolchain = language.load().toolchain
    except Exception as error:
        raise SandboxError(
            f"The language {language.name!r} ({language.value}) could not be loaded: "
            f"{type(error).__name__}: {error}. Fix or reinstall its package."
        ) from error
    return toolchain


def _normalised(text: str) -> str:
    refusal = ValueError(
        f"The requirement {text!r} must be a package's name with optional extras and versions, "
        "such as 'pandas==2.2.3', and no URL, path, option or marker."
    )
    if not isinstance(text, str) or not _PLAIN.fullmatch(text.strip()):
        raise refusal
    try:
        parsed = Requirement(text.strip())
    except InvalidRequirement:
        raise refusal from None
    if parsed.name.lower().endswith(_ARCHIVES):
        raise refusal
    extras = ",".join(sorted({canonicalize_name(extra) for extra in parsed.extras}))
    versions = ",".join(sorted(str(one).lower() for one in parsed.specifier))
    return canonicalize_name(parsed.name) + (f"[{extras}]" if extras else "") + versions
