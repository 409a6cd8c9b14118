const state = { cell: 0, suite: "plus", ready: false };
const MOST_TELLING = ["repaired", "broken", "wrong", "accepted", "passed"];
const isFinished = (fate) => !["failed", "unfinished"].includes(fate);
let data, grid;

function tile(title, figure, ...notes) {
  return h("div", { class: "tile" },
    h("p", { class: "name" }, title),
    h("p", { class: figure ? "number" : "number absent" }, figure?.text ?? "unavailable"),
    present([figure && `95%: ${figure.interval}`, notes, figure?.notes])
      .map((note) => h("p", { class: "quiet" }, note)));
}

function tiles({ marked, scores, curves, noControl, acceptedButWrong }) {
  const spent = (score) => score?.tokens && [
    `${count(Math.round(score.tokens))} tokens a run`,
    score.reasoning && `of which reasoning: ${score.reasoning}`,
  ];
  const shown = scores.harness
    ? Object.entries(marked).map(([side, name]) => tile(
      [key(side), `pass@1, ${name}`],
      scores[side], scores[side] ? spent(scores[side]) : noControl))
    : curves.baseline.map((each) => tile(`pass@${each.k}`, each, each.k === 1 && spent(scores.baseline)));
  return h("div", { class: "tiles" }, shown,
    acceptedButWrong && tile("accepted but wrong, of all runs", acceptedButWrong));
}

function showScores() {
  const cell = data.cells[state.cell];
  const figures = cell.suites?.[state.suite];
  const direction = cell.suites?.plus.gains.control?.direction ?? 0;
  press(byId("suites"), state.suite);
  byId("summary").dataset.direction = direction;
  fill(byId("summary"),
    h("p", { class: "quiet" }, `${cell.label} · ${cell.facts}`),
    cell.warnings.map(block),
    h("p", { id: "conclusion" }, cell.conclusion),
    figures && tiles(figures),
    cell.notComparable && h("p", { class: "quiet" }, cell.notComparable),
    cell.decided && h("p", {}, cell.decided),
    data.notes.filter(({ tone }) => tone === "warning").map(block),
    cell.caveats.map((text) => block({ text, tone: "warning" })));
  const scored = data.cells.filter(({ suites }) => suites?.[state.suite])
    .map(({ label, suites }) => ({ label, ...suites[state.suite] }));
  fill(byId("charts"),
    figures && passAtKChart(figures), gainsChart(scored, cell.label), tokensChart(scored, cell.label),
    figures && tokenLimitChart(figures));
}

// All of the chosen cell but its runs.
function showFigures() {
  const cell = data.cells[state.cell];
  press(byId("cells"), state.cell);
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
  fill(byId("tables"), [...cell.tables, ...data.overview].map(block));
}

// `wanted` is the problem and sample to open, if this cell has them.
function showCell(index, wanted) {
  state.cell = index;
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
  if (state.ready) history.replaceState(null, "", `#${new URLSearchParams({ cell: state.cell + 1, ...chosen })}`);
  let body = h("p", { class: "warning" }, cell.failures[`${row}-${sample}`] ?? "This run has no result yet.");
  if (isFinished(fate)) {
    body = await loadRun(state.cell, row, sample).then(runView, ({ message }) =>
      h("p", { class: "warning" }, `This trace cannot be read. ${message}`));
  }
  if (state.chosen !== chosen) return;
  fill(byId("trace"),
    h("div", { class: "title" },
      h("h2", {}, `${chosen.problem}, sample ${sample}`),
      h("p", {}, h("i", { class: fate }), data.fates[fate])),
    body).scrollTop = 0;
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!data?.cells[link.get("cell") - 1]) return false;
  showCell(link.get("cell") - 1, { problem: link.get("problem"), sample: Number(link.get("sample")) });
  byId("runs").scrollIntoView();
  return true;
}

// What all the cells share.
function showSweep() {
  fill(byId("name"), data.name);
  fill(byId("warnings"), data.warnings.map(block)).hidden = !data.warnings.length;
  fill(byId("footer"),
    data.notes.filter(({ tone }) => tone !== "warning").map(block),
    h("p", {}, [data.created, ...Object.entries(data.versions).map((each) => each.join(" "))].join(" · ")));
  if (data.cells.length > 1) {
    toggles(byId("cells"),
      data.cells.map(({ label, warnings }, index) => [index, label, warnings.length > 0 && " ⚠"]),
      (index) => showCell(index, state.chosen));
  }
}

function showReport(figures) {
  data = figures;
  state.ready = false;
  grid ??= new Grid(data.fates, showTrace);
  showSweep();
  if (data.cells.length && !followLink()) showCell(0);
  state.ready = true;
}

addEventListener("hashchange", followLink);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && byId("runs").contains(event.target)) grid.element.focus();
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    byId("search").select();
    byId("search").focus();
  }
});
