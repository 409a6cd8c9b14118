"""What a report's page in Chromium shows, as plain values."""

_TABLE = """rows => rows.map((row) => ({
  label: row.dataset.label,
  standing: row.dataset.standing ?? null,
  ...Object.fromEntries([...row.querySelectorAll("[data-column]")].map(
    ({ dataset: { column, mean } }) => [column, mean === undefined ? null : Number(mean)])),
}))"""
_POINTS = """points => points.map(({ dataset: { label, step, mean, low, high } }) => ({
  label, step: step === undefined ? null : Number(step), mean: +mean, low: +low, high: +high,
}))"""
_CLASHES = """plots => plots.flatMap((plot) => {
  const frame = plot.getBoundingClientRect();
  const texts = [...plot.querySelectorAll("text")]
    .map((text) => [text.textContent, text.getBoundingClientRect()]);
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  return texts.flatMap(([text, box], place) => [
    ...(box.left < frame.left - 1 || box.right > frame.right + 1 ? [[text, "the edge"]] : []),
    ...texts.slice(0, place).filter(([, other]) => meet(box, other)).map(([its]) => [text, its]),
  ]);
})"""


def table_of(page):
    """The leaderboard's rows: `label`, `standing`, and a mean or None for each column."""
    page.wait_for_selector("#leaderboard")
    return page.locator("#leaderboard tbody tr").evaluate_all(_TABLE)


def points_of(page, column):
    """The points of the plot of a benchmark or of "average": line by line, each by step."""
    return page.locator(f'figure[data-column="{column}"] .point').evaluate_all(_POINTS)


def matrix_of(page):
    """The rows in sight, in their order: each problem's squares, such as "▲2/2"."""
    rows = page.locator("#matrix [data-problem]").evaluate_all(
        "rows => rows.map((row) => [row.dataset.problem,"
        " [...row.children].slice(1).map((square) => square.textContent)])"
    )
    return dict(rows)


def clashing_texts(page):
    """The pairs of a plot's texts that overlap, and those that stick out of it."""
    return page.locator(".plot > svg:visible").evaluate_all(_CLASHES)
