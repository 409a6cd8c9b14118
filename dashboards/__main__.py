"""Write the dashboards to json/, or with --check say which files there are out of date."""

import argparse
import json
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards import cluster, sweep, vllm


def generate() -> dict[str, str]:
    """The text of each file, by name."""
    boards = {"sweep": sweep.build(), "cluster": cluster.build(), "vllm": vllm.build()}
    return {
        f"{name}.json": json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        for name, board in boards.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dashboards", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("json"))
    options = parser.parse_args()
    wanted = generate()
    if options.check:
        found = {path.name: path.read_text() for path in options.folder.glob("*.json")}
        if stale := [name for name in wanted | found if wanted.get(name) != found.get(name)]:
            sys.exit(f"Not what the code makes: {', '.join(stale)}. Run `python -m dashboards`.")
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, text in wanted.items():
        (options.folder / name).write_text(text)


if __name__ == "__main__":
    main()
