"""Copies of the files that the first release wrote, and what it printed of them."""

import gzip
import json
import shutil
from pathlib import Path

FORMAT_1 = Path(__file__).with_name("format1")
ON_A_CLUSTER = next(FORMAT_1.glob("data/*.db.gz")).name.removesuffix(".db.gz")


def sweep_file(name, folder):
    path = folder / f"{Path(name).name}.db"
    path.write_bytes(gzip.decompress((FORMAT_1 / f"{name}.db.gz").read_bytes()))
    return path


def printed(name):
    return json.loads(gzip.decompress((FORMAT_1 / f"{name}.json.gz").read_bytes()))


def data_folder(folder):
    folder.mkdir()
    shutil.copy(FORMAT_1 / "data/scheduler.id", folder)
    sweep_file(f"data/{ON_A_CLUSTER}", folder)


def waiting_checkpoint(folder):
    return Path(shutil.copy(FORMAT_1 / "waiting.jsonl", folder))
