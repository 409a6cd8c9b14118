// Which view is shown, and its address. `state.cell` is null on the overview, in whose matrix the
// reader may have `moved`.

const state = { cell: null, suite: "plus", ready: false, moved: false };
const MOST_BUTTONS = 8;
let data, grid, problems;

function keepInAddress(place) {
  const given = Object.entries(place).filter(([, value]) => value !== "");
  if (state.ready) history.replaceState(null, "", `#${new URLSearchParams(given)}`);
}

// A choice of view is a step that the browser's Back undoes.
function goTo(index) {
  history.pushState(null, "", "#");
  if (index !== null) return showCell(index, state.chosen);
  showOverview(problems.place);
}

function showNavigation() {
  byId("views").hidden = !data.overview;
  const named = data.cells.map(({ label, warnings }, index) => [index, label + (warnings.length ? " ⚠" : "")]);
  const few = named.length <= MOST_BUTTONS;
  toggles(byId("cells"), few && data.overview ? named : [], goTo);
  press(byId("cells"), state.cell);
  options(byId("cell-list"), few ? [] : [["", `One of ${counted(named.length, "cell")}…`], ...named], state.cell ?? "");
  byId("cell-list").hidden = few;
  byId("to-overview").ariaPressed = state.cell === null;
}

// What surrounds the overview or a cell.
function showView(index) {
  state.cell = index;
  const sweeps = index === null ? data.sweeps : [data.sweeps[data.cells[index].sweep]];
  for (const section of document.querySelectorAll("main > .overview")) section.classList.toggle("away", index !== null);
  for (const section of document.querySelectorAll("main > .cell")) section.classList.toggle("away", index === null);
  fill(byId("name"), data.name);
  const warnings = index === null ? data.overview.warnings : [];
  fill(byId("warnings"), warnings.map(block)).hidden = !warnings.length;
  fill(byId("slices"), (index === null || !data.overview) && data.slices.map(block));
  fill(document.querySelector(".skip"), index === null ? "Skip to the problems" : "Skip to the runs");
  showNavigation();
  showMethods();
  const notes = new Set(sweeps.flatMap(({ notes }) => notes.filter(({ tone }) => tone !== "warning").map(({ text }) => text)));
  const [{ file, created, versions, legend }] = sweeps;
  const made = [file, created, Object.entries(versions).map((each) => each.join(" "))];
  fill(byId("footer"), [...notes].slice(0, 12).map((text) => h("p", {}, text)), index !== null && legend.map(block),
    h("p", {}, sweeps.length > 1 ? counted(sweeps.length, "sweep file") : present(made).join(" · ")));
}

function followLink() {
  const link = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const index = data.cells[link.cell - 1] ? link.cell - 1 : null;
  if (index === null && data.overview) showOverview(link);
  else if (data.cells.length) showCell(index ?? 0, { problem: link.problem, sample: Number(link.sample) });
  if (link.problem) byId(state.cell === null ? "problems" : "runs").scrollIntoView();
  else if (link.cell) scrollTo(0, 0);
}

function showReport(figures) {
  data = figures;
  state.ready = false;
  grid ??= new Grid(showTrace);
  problems ??= new Problems(() => {
    state.moved = true;
    keepInAddress(problems.place);
  });
  fill(byId("name"), data.name);
  followLink();
  state.ready = true;
}

byId("to-overview").addEventListener("click", () => goTo(null));
byId("cell-list").addEventListener("change", ({ target: { value } }) => goTo(value ? Number(value) : null));
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  byId(state.cell === null ? "problems" : "runs").focus();
});
addEventListener("hashchange", () => data && followLink());
addEventListener("keydown", (event) => {
  const [section, squares, search] = (state.cell === null ? ["problems", "matrix", "find"] : ["runs", "grid", "search"]).map(byId);
  if (event.key === "Escape" && section.contains(event.target)) squares.focus();
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
