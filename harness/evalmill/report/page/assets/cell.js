// The view of one cell: its conclusion, settings, charts, runs and tables.

const MOST_TELLING = ["selected", "repaired", "missed", "broken", "wrong", "accepted", "passed"];

function tile(title, figure, ...notes) {
  return h("div", { class: "tile" },
    h("p", { class: "name" }, title),
    h("p", { class: figure ? "number" : "number absent" }, figure?.text ?? "unavailable"),
    present([figure && `95%: ${figure.interval}`, notes, figure?.notes])
      .map((note) => h("p", { class: "quiet" }, note)));
}

function tiles({ marked, mark, scores, ceiling, curves, noControl, acceptedButWrong }, stopped) {
  const until = stopped && ", until the stop";
  const spent = (score) => score?.tokens && [
    `${count(Math.round(score.tokens))} tokens a run`,
    score.reasoning && `of which reasoning: ${score.reasoning}`,
  ];
  const shown = scores.harness
    ? Object.entries(marked).map(([side, name]) => tile(
      [key(side), `pass@1, ${name}`, until],
      scores[side], scores[side] ? spent(scores[side]) : noControl))
    : curves.baseline.map((each) => tile([`pass@${each.k} ${mark}`.trim(), until], each, each.k === 1 && spent(scores.baseline)));
  return h("div", { class: "tiles" }, shown,
    ceiling && tile([`pass@1, ${ceiling.name}`, until], ceiling, "with the best choice of candidate"),
    acceptedButWrong && tile("accepted but wrong, of all runs", acceptedButWrong));
}

function settingsView(groups) {
  const pair = ([name, value]) => h("span", {}, h("span", { class: "quiet" }, name), " ", h("code", {}, value));
  return h("dl", { id: "settings", "aria-label": "Settings" },
    groups.map(([title, pairs]) => [h("dt", {}, title), h("dd", {}, pairs.map(pair))]));
}

function showScores() {
  const cell = data.cells[state.cell];
  const figures = cell.suites?.[state.suite];
  press(byId("suites"), state.suite);
  byId("summary").dataset.direction = cell.suites?.plus.gains.control?.direction ?? 0;
  fill(byId("summary"),
    h("p", { class: "quiet" }, `${data.sweeps.length > 1 ? cell.model : cell.label} · ${cell.facts}`),
    cell.warnings.map(block),
    h("p", { id: "conclusion" }, cell.conclusion),
    h("div", { class: "figures" }, figures && tiles(figures, cell.stopped), settingsView(cell.settings)),
    cell.notComparable && h("p", { class: "quiet" }, cell.notComparable),
    cell.decided && h("p", {}, cell.decided),
    data.sweeps[cell.sweep].notes.filter(({ tone }) => tone === "warning").map(block),
    cell.caveats.map((text) => block({ text, tone: "warning" })));
  // A stopped cell has no score on its benchmark, so it is in no chart.
  const peers = data.cells.filter(({ suites, benchmark, stopped }) => suites?.[state.suite] && benchmark === cell.benchmark && !stopped)
    .map((each) => ({ of: each, model: each.model, benchmark: each.benchmark, ...each.suites[state.suite] }));
  const chosen = peers.find(({ of }) => of === cell);
  // Gains are corrected for the comparisons of their own sweep.
  fill(byId("charts"), chosen && [
    passAtKChart(chosen), gainsChart(peers.filter(({ of }) => of.sweep === cell.sweep), chosen),
    tokensChart(peers, chosen), tokenLimitChart(chosen),
  ]);
  drawPlots();
}

// All of the chosen cell but its runs.
function showFigures() {
  const cell = data.cells[state.cell];
  const tests = Object.entries(cell.tests);
  if (!cell.tests[state.suite]) state.suite = "plus";
  byId("suites").hidden = tests.length < 2;
  toggles(byId("suites"), tests, (suite) => {
    state.suite = suite;
    showScores();
  });
  fill(byId("coloured"), `A row is a problem, a square a sample, coloured by the ${cell.tests.plus}.`);
  fill(byId("doubts"), cell.doubts.map(block));
  showScores();
  fill(byId("tables"), cell.tables.map(block));
  byId("details").hidden = !cell.tables.length;
}

// `wanted` is the problem and sample to open, if this cell has them.
function showCell(index, wanted) {
  showView(index);
  const cell = data.cells[index];
  showFigures();
  fill(byId("trace"));
  grid.show(cell);
  let place = [cell.problems.indexOf(wanted?.problem), wanted?.sample];
  if (!grid.markOf(...place)) {
    const having = (fate) => grid.find(0, -1, 1, (...at) => grid.markOf(...at)[0] === fate);
    place = MOST_TELLING.map(having).find(Boolean) ?? grid.find(0, -1, 1);
  }
  if (place) grid.reveal(...place);
}

async function showTrace(row, sample) {
  const cell = data.cells[state.cell];
  const [fate] = grid.markOf(row, sample);
  const chosen = (state.chosen = { problem: cell.problems[row], sample });
  const name = grid.names.get(chosen.problem);
  keepInAddress({ cell: state.cell + 1, ...chosen });
  const body = await traceView(state.cell, row, sample);
  if (state.chosen !== chosen) return;
  fill(byId("trace"),
    h("div", { class: "title" },
      h("h2", {}, `${chosen.problem}, sample ${sample}`),
      name && h("code", {}, name),
      h("p", {}, h("i", { class: fate }), cell.fates[fate])),
    body).scrollTop = 0;
}
