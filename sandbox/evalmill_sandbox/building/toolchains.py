"""The steps that make a toolchain's folder."""

import functools
import os
from collections.abc import Callable

from evalmill_sandbox.building.debian import find_mirror, unpack_package
from evalmill_sandbox.building.steps import CHANNEL, StepFailed, Steps
from evalmill_sandbox.building.target import Target
from evalmill_sandbox.toolchain import Toolchain

# They would change what a compiler makes, which must be the same on every machine.
_NOT_INHERITED = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_", "GCC_", "CONDA_"),
    *("GO", "CGO_", "RUST", "CARGO_BUILD_", "CARGO_TARGET_", "CARGO_PROFILE_", "CARGO_ENCODED_"),
    *("JAVA_", "_JAVA_", "JDK_", "CLASSPATH", "NODE_"),
)


def plan(
    toolchain: Toolchain,
    target: Target,
    runs_here: bool,
    steps: Steps,
    apt_sources: Callable[[], str],
) -> dict[str, Callable[[], None]]:
    def fetch() -> None:
        try:
            steps.conda("install", target.machine, *toolchain.conda)
        except StepFailed as failure:
            raise StepFailed(f"{failure} Its toolchain comes from conda-forge. {CHANNEL}") from None

    def fetch_libraries() -> None:
        mirror = functools.cache(functools.partial(find_mirror, apt_sources))
        for file, sha256 in toolchain.debian:
            unpack_package(mirror, file, sha256, steps)

    def set_up() -> None:
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        variables |= {"SETUP": str(toolchain.setup), "PWD": str(steps.folder)}
        steps.run(["sh", "-eu", f"{toolchain.setup}/setup.sh"], variables)

    # The small downloads first, so that a missing mirror shows at once.
    wanted = [
        (toolchain.debian, "fetching its libraries", fetch_libraries),
        (toolchain.conda, "fetching its toolchain", fetch),
        (toolchain.setup and runs_here, "preparing it", set_up),
    ]
    return {doing: step for needed, doing, step in wanted if needed}
