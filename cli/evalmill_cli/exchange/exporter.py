"""`export`, from the request to the file."""

from pathlib import Path

from evalmill.analysis.conclusion import missing_runs, why_not_comparable
from evalmill.analysis.lookup import choose_cell, listed
from evalmill.analysis.results import CellResults, Side
from evalmill.errors import InputError
from evalmill.sweepfile import SweepReader
from evalmill_cli.exchange import attempt_rows, to_evalplus
from evalmill_cli.output.destination import destination
from evalmill_cli.terminal import say, stdout, warn

_ROW_WRITERS = {
    "jsonl": attempt_rows.write_jsonl,
    "csv": attempt_rows.write_csv,
    "parquet": attempt_rows.write_parquet,
}


def export(path: Path, out: Path | None, form: str | None, wanted: str | None, side: Side) -> None:
    form = form or _form_of(out)
    if form in _ROW_WRITERS and side == "baseline":
        raise InputError(
            f"--baseline is for EvalPlus's formats: {form} has every attempt, and the baseline is "
            "the rows whose attempt is 1."
        )
    if form == "parquet" and out is None and stdout.is_terminal:
        raise InputError("Parquet is not text. Name a file with --out.")
    with SweepReader(path) as reader:
        cells = reader.cells()
        if wanted is not None:
            cells = [choose_cell(cells, wanted, path)]
        if form not in _ROW_WRITERS and len(cells) != 1:
            raise InputError(
                f"EvalPlus's formats hold one cell. Choose with --cell: {listed(cells)}."
            )
        with destination(out, "--out") as file:
            if form in _ROW_WRITERS:
                _ROW_WRITERS[form](attempt_rows.attempt_rows(reader, cells), file)
            elif form == "evalplus-samples":
                to_evalplus.write_samples(reader.runs(cells[0]), side, file)
            else:
                to_evalplus.write_results(reader.info, cells[0], reader.runs(cells[0]), side, file)
        for cell in cells:
            _caution(CellResults.read(reader, cell), side, for_evalplus=form not in _ROW_WRITERS)
    if out and out.is_file():
        say(f"Wrote {out} ({form}).")


def _form_of(out: Path | None) -> str:
    suffix = out.suffix.lower().removeprefix(".") if out and str(out) != "-" else "jsonl"
    if suffix not in _ROW_WRITERS:
        raise InputError(
            f"The name {out} does not tell the format. End it in .jsonl, .csv or .parquet, or give "
            "--format evalplus-samples or --format evalplus-results."
        )
    return suffix


def _caution(results: CellResults, side: Side, *, for_evalplus: bool) -> None:
    """What the report would have said, and the exported file cannot."""
    cell = results.cell
    if missing := missing_runs(results.coverage):
        warn(f"{cell.label}: {missing}")
    if not for_evalplus:
        return
    if len(results.runs) < cell.benchmark_size:
        warn(
            f"This covers {len(results.runs):,} of {cell.benchmark_size:,} problems, and EvalPlus "
            "grades only a file that covers its whole dataset."
        )
    if side == "harness" and (reason := why_not_comparable(cell, results.max_attempts)):
        warn(f"{reason} --baseline exports the first attempts.")
