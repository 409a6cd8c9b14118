"""`export`, from the request to the file."""

from pathlib import Path

from evalmill.analysis.attempt_rows import AttemptRow, CallRow, rows_of
from evalmill.analysis.conclusion import missing_runs
from evalmill.analysis.doubts import RULES, rules_of
from evalmill.analysis.lookup import choose_cell, listed
from evalmill.analysis.results import CellResults, Side
from evalmill.analysis.stops import skipped_runs
from evalmill.benchmarks.in_language import language_in
from evalmill.errors import InputError
from evalmill.languages import PYTHON
from evalmill.sweepfile import SweepReader
from evalmill.wording import counted
from evalmill_cli.exchange import attempt_rows, bigcodebench, livecodebench, to_evalplus
from evalmill_cli.output.destination import destination
from evalmill_cli.terminal import say, stdout, warn

_ROW_WRITERS = {
    "jsonl": attempt_rows.write_jsonl,
    "csv": attempt_rows.write_csv,
    "parquet": attempt_rows.write_parquet,
}
_ANSWER_WRITERS = {
    "evalplus-samples": to_evalplus.write_samples,
    "evalplus-results": to_evalplus.write_results,
    "livecodebench-results": livecodebench.write_results,
    "bigcodebench-results": bigcodebench.write_results,
}


def export(
    path: Path,
    out: Path | None,
    form: str | None,
    wanted: str | None,
    side: Side,
    calls: bool = False,
) -> None:
    form = form or _form_of(out)
    if calls and (form not in _ROW_WRITERS or side == "baseline"):
        raise InputError(
            f"--calls writes a table, as one of {', '.join(_ROW_WRITERS)}. It goes with neither "
            "another grader's format nor --baseline."
        )
    if form in _ROW_WRITERS and side == "baseline":
        raise InputError(
            f"--baseline is for other graders' formats: {form} has every attempt, and the "
            "baseline is the rows whose attempt is 1."
        )
    if form == "parquet" and out is None and stdout.is_terminal:
        raise InputError("Parquet is not text. Name a file with --out.")
    with SweepReader(path) as reader:
        cells = reader.cells()
        if wanted is not None:
            cells = [choose_cell(cells, wanted, path)]
        if form not in _ROW_WRITERS and len(cells) != 1:
            raise InputError(f"{form} holds one cell. Choose with --cell: {listed(cells)}.")
        if form not in _ROW_WRITERS and (language := language_in(cells[0].environment)) != PYTHON:
            raise InputError(
                f"{form} is for Python, and {cells[0].label} is in {language}. Export it as one of "
                f"{', '.join(_ROW_WRITERS)}."
            )
        with destination(out, "--out") as file:
            if form in _ROW_WRITERS:
                kind = CallRow if calls else AttemptRow
                _ROW_WRITERS[form](kind, rows_of(reader, cells, kind), file)
            else:
                _ANSWER_WRITERS[form](reader, cells[0], side, file)
        others = 0
        for cell in cells:
            results = CellResults.read(reader, cell)
            others += sum(len(run.calls) for run in results.all_runs())
            _caution(reader, results, side, form)
    if out and out.is_file():
        say(f"Wrote {out} ({form}).")
    if calls and not others:
        warn("The runs kept no model call besides their attempts, so there are no rows.")
    elif others and not calls and form in _ROW_WRITERS:
        say(f"The rows' tokens include {counted(others, 'other call')}. --calls exports those.")


def _form_of(out: Path | None) -> str:
    suffix = out.suffix.lower().removeprefix(".") if out and str(out) != "-" else "jsonl"
    if suffix not in _ROW_WRITERS:
        raise InputError(
            f"The name {out} does not tell the format. End it in .jsonl, .csv or .parquet, or give "
            f"--format with one of {', '.join(_ANSWER_WRITERS)}."
        )
    return suffix


def _caution(reader: SweepReader, results: CellResults, side: Side, form: str) -> None:
    """What the report would have said, and the exported file cannot."""
    cell = results.cell
    if missing := missing_runs(results.coverage):
        warn(f"{cell.label}: {missing}")
    if cell.stops:
        warn(f"{cell.label}: {skipped_runs(cell, results.coverage)}")
    reason = results.conduct.why_not_comparable
    if form in _ROW_WRITERS:
        if results.conduct.saw_hidden_tests:
            warn(f"{cell.label}: {reason}")
        return
    if len(results.runs) < cell.benchmark_size:
        whole = ", and EvalPlus grades only a file that covers its whole dataset"
        warn(
            f"This covers {len(results.runs):,} of {cell.benchmark_size:,} problems"
            f"{whole if form.startswith('evalplus') else ''}."
        )
    if side == "harness" and not results.conduct.is_plain:
        warn(f"{reason} --baseline exports the first attempts.")
    elif reason := results.conduct.baseline.why_not_comparable:
        warn(reason)
    if form.endswith("results") and (rules := rules_of(cell, reader.info)) != "authors":
        warn(f"These verdicts are under {RULES[rules]}, and the file cannot say so.")
    if form == "livecodebench-results" and reader.info.origin == "imported":
        warn(
            "An imported sweep holds no problems, so the rows lack the dates and difficulties "
            "that LiveCodeBench's scripts need. `evalmill grade --out` adds them."
        )
