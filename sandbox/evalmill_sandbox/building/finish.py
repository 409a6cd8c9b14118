"""The last step of a build: making what a read-only folder cannot make for itself later.

The environment's own Python runs this file, on this machine if it can and otherwise in the image.
It imports nothing of evalmill.
"""

import compileall
import os
import py_compile
import re
import sys
from pathlib import Path


def compile_bytecode(folder: Path, prefix: str) -> None:
    compileall.compile_dir(
        folder / "lib",
        force=True,
        quiet=2,
        workers=0,
        rx=re.compile(rf"^{re.escape(str(folder))}/.*/tests/"),
        ddir=f"{prefix}/lib",
        # A copy into an image need not keep the times of files.
        invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
    )


def list_fonts(folder: Path) -> None:
    """Only matplotlib's own fonts, whose paths it stores as relative: a box has no others."""
    cache = folder / "share" / "matplotlib-cache"
    os.environ["MPLCONFIGDIR"] = str(cache)
    matplotlib = __import__("matplotlib.font_manager")
    fonts, own = matplotlib.font_manager.fontManager, matplotlib.get_data_path()
    fonts.ttflist = [font for font in fonts.ttflist if font.fname.startswith(own)]
    fonts.afmlist = [font for font in fonts.afmlist if font.fname.startswith(own)]
    for file in cache.glob("fontlist-*.json"):
        matplotlib.font_manager.json_dump(fonts, file)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    compile_bytecode(folder, sys.argv[2])
    # Without -S, the packages are trusted to run here.
    if not sys.flags.no_site and any(folder.glob("lib/python*/site-packages/matplotlib")):
        list_fonts(folder)
