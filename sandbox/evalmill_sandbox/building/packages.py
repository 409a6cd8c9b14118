"""Installing an environment's Python packages, with uv."""

import os
import re
import sys
from pathlib import Path

from evalmill_sandbox.building import PREFIX
from evalmill_sandbox.building.steps import StepFailed, Steps
from evalmill_sandbox.building.target import Target
from evalmill_sandbox.environments import RECIPES, Environment, pins_in

_INDEX = "UV_DEFAULT_INDEX or PIP_INDEX_URL names an index, and PIP_FIND_LINKS a folder of wheels."
_NO_WHEEL = re.compile(r"no (usable )?wheels|building from source is disabled", re.IGNORECASE)
_UNREACHED = re.compile(r"failed to (fetch|download)|request failed", re.IGNORECASE)
# Where the path is long, the line that names the interpreter is three lines of shell.
_SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)\n")


def preferred_pins(environment: Environment) -> list[str]:
    """The versions that requirements get where they leave the choice open."""
    return [*pins_in(environment.recipe / "requirements.txt"), *pins_in(RECIPES / "pytest.txt")]


def install_packages(environment: Environment, target: Target, steps: Steps) -> None:
    site_packages = steps.folder / target.site_packages
    install = ["install", "--no-deps", "--target", str(site_packages), "--requirement"]
    try:
        if environment.pins is not None:
            _uv([*install, str(environment.pins)], target, steps)
        else:
            chosen = _choose_versions(environment, target, steps)
            _uv([*install, str(chosen), "--only-binary", ":all:"], target, steps)
    except StepFailed as failure:
        raise StepFailed(f"{failure} {_advice(str(failure), environment, target)}") from None
    _move_commands(site_packages / "bin", steps.folder / "bin")


def _choose_versions(environment: Environment, target: Target, steps: Steps) -> Path:
    wanted, chosen = steps.folder / "requirements.in", steps.folder / "requirements.txt"
    wanted.write_text("\n".join([*environment.requirements, *environment.packages]), "utf-8")
    # uv keeps the versions that its output file already has, unless a requirement rules them out.
    chosen.write_text("\n".join(preferred_pins(environment)), "utf-8")
    options = ["--only-binary", ":all:", "--no-header", "--no-annotate"]
    _uv(["compile", str(wanted), "--output-file", str(chosen), *options], target, steps)
    return chosen


def _uv(arguments: list[str], target: Target, steps: Steps) -> None:
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", *arguments, "--quiet", "--color", "never"]
    command += ["--python", sys.executable, "--python-version", target.python]
    if target.linux:
        command += ["--python-platform", f"{target.machine}-manylinux_2_28"]
    # uv reads none of pip's settings, and the default image is built with those.
    for place in os.environ.get("PIP_FIND_LINKS", "").split():
        if "://" in place or Path(place).exists():
            command += ["--find-links", place if "://" in place else str(Path(place).resolve())]
    if os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on"):
        command.append("--no-index")
    variables = {"UV_CACHE_DIR": str(steps.downloads / "uv"), "UV_NO_WRAP": "1"}
    if (index := os.environ.get("PIP_INDEX_URL")) and "UV_INDEX_URL" not in os.environ:
        variables["UV_DEFAULT_INDEX"] = index
    steps.run(command, variables | dict(os.environ))


def _advice(said: str, environment: Environment, target: Target) -> str:
    if _UNREACHED.search(said):
        return f"Check the network. {_INDEX}"
    if environment.pins is not None:
        return f"Its versions are pinned for Linux on x86-64. {_INDEX}"
    if _NO_WHEEL.search(said):
        return (
            "Requirements are installed from wheels only, since building a package would run its "
            f"code outside the sandbox. Choose a version with a wheel for Python {target.python}, "
            "or build one with `pip wheel` and let PIP_FIND_LINKS name its folder."
        )
    return f"Check the names and versions of the requirements. {_INDEX}"


def _move_commands(installed: Path, commands: Path) -> None:
    """uv leaves them among the packages, set to run with this process's Python."""
    commands.mkdir(exist_ok=True)
    if not installed.is_dir():
        return
    shebang = f"#!{PREFIX}/bin/python\n".encode()
    for path in installed.iterdir():
        moved = commands / path.name
        # No package may put a program of its own where this machine looks for Python.
        if path.is_file() and not os.path.lexists(moved) and not path.name.startswith("python"):
            moved.write_bytes(_SHEBANG.sub(shebang, path.read_bytes()))
            moved.chmod(0o755)
            path.unlink()
