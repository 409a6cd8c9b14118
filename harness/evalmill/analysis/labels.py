"""What a cell's model and benchmark are called, each without the other."""

from evalmill.sweepfile.records import Cell


def column_of(cell: Cell) -> str:
    return cell.column or cell.benchmark


def row_of(cell: Cell) -> str:
    """The same for a model's cells on every benchmark. A file of 0.1 has only the whole label."""
    if cell.row:
        return cell.row
    words = f"{cell.label} ".removeprefix(f"{cell.benchmark} ").strip()
    if cell.model is None:
        return words.removesuffix(f" {cell.benchmark}") or cell.label
    only_axes = all("=" in word for word in words.split())
    return f"{cell.model.name} {words}".strip() if only_axes else words
