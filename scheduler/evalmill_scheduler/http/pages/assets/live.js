// The report of a sweep on the scheduler, which follows it as it runs.

const live = { path: `sweeps/${location.pathname.split("/").at(-1)}`, version: "", lacksTrace: false };

async function loadRun(cell, problem, sample) {
  live.lacksTrace = false;
  return ask(`${live.path}/run?${new URLSearchParams({ cell, problem, sample })}`).catch((refusal) => {
    live.lacksTrace = refusal.status === 0 || refusal.status === 401;
    throw refusal;
  });
}

const shapeOf = ({ cells }) => JSON.stringify(cells.map(({ problems, rows }) => [problems, rows.map(({ length }) => length)]));

// The view, the tests, the filters and the chosen runs stay. A trace changes only if its run has.
function updateReport(figures) {
  if (state.cell === null) {
    data = figures;
    return showOverview(state.moved || location.hash ? problems.place : {}, { still: true });
  }
  const chosen = () => grid.at && grid.describe(...grid.at);
  const before = chosen();
  data = figures;
  showView(state.cell);
  showFigures();
  grid.update(data.cells[state.cell]);
  if (chosen() !== before) grid.choose(...grid.at);
}

function retryTraces() {
  if (state.cell !== null) return grid.at && grid.choose(...grid.at);
  for (const answer of problems.answers) answer.run = null;
  problems.show(problems.place, { still: true });
}

// What the figures below rest on. They can be some seconds behind the count of runs.
function figuresText(sweep) {
  const { total, done } = sweep.runs;
  const stuck = sweep.fault || sweep.state === "damaged";
  if (!data) return !stuck && "Working out the figures…";
  const [drawn] = data.sweeps;
  const behind = !stuck && (drawn.done !== done || drawn.state !== sweep.state);
  const coming = behind ? " Newer ones are on their way." : "";
  if (!drawn.done) return `There are no figures yet, since no run had finished.${coming}`;
  if (drawn.done >= total) return false;
  return `These figures are partial: they rest on ${count(drawn.done)} of ${count(total)} runs.${coming}`;
}

function showProgress(sweep) {
  document.title = `${sweep.name} · evalmill`;
  if (!data) fill(byId("name"), sweep.name);
  const figures = figuresText(sweep);
  fill(byId("progress"),
    h("div", {}, stateView(sweep), progressView(sweep), h("span", { class: "quiet" }, sweep.id)),
    figures && h("p", { id: "partial" }, figures),
    sweep.obstacles.map((text) => block({ text, tone: "warning" })),
    sweep.fault && block({ text: `The figures cannot be worked out. ${sweep.fault}`, tone: "warning" }),
  ).hidden = false;
}

async function renewReport() {
  const sweep = await ask(live.path).catch((refusal) => {
    if (refusal.status === 404 && byId("progress").hasChildNodes()) {
      keepingPlace(() => { byId("progress").hidden = true; });
      refusal.message = "This sweep is no longer on the scheduler.";
    }
    throw refusal;
  });
  // A name may come to mean a later sweep, so the page and its address keep to the id.
  const path = `sweeps/${encodeURIComponent(sweep.id)}`;
  if (path !== live.path) history.replaceState(null, "", new URL(path + location.hash, ROOT));
  live.path = path;
  const figures = sweep.version && sweep.version !== live.version && await ask(`${path}/figures`);
  // The first results are worth opening, unless the reader has chosen a run.
  const anew = figures && !(data && (data.sweeps[0].done || location.hash) && shapeOf(data) === shapeOf(figures));
  if (anew) {
    document.querySelector("main").hidden = false;
    showReport(figures);
  }
  keepingPlace(() => {
    if (figures && !anew) updateReport(figures);
    showProgress(sweep);
  });
  if (figures) live.version = sweep.version;
  if (live.lacksTrace) retryTraces();
  return data || sweep.fault || sweep.state === "damaged" ? POLL_SECONDS : 0.4;
}

byId("notices").after(h("section", { class: "card", id: "progress", "aria-label": "Progress", hidden: "" }));
fill(document.querySelector(".brand"), h("a", { href: ROOT.href }, "evalmill sweeps"), " / report");
follow(renewReport);
