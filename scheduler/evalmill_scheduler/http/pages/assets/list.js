// The list of sweeps. Its filters are in the address, so that Back returns to them.

const STATES = ["running", "paused", "finished", "cancelled", "damaged"];
const wanted = { find: "", state: "", page: 0, ...Object.fromEntries(new URLSearchParams(location.search)) };
const query = () => String(new URLSearchParams(Object.entries(wanted).filter(([, value]) => value)));
// A sweep keeps its row, with the focus or the selection in it.
let shownRows = new Map();

function want(changes) {
  Object.assign(wanted, { page: 0 }, changes);
  history.replaceState(null, "", location.pathname + (query() && `?${query()}`));
  askAgain();
}

function rowOf(sweep) {
  const link = h("a", { href: `sweeps/${encodeURIComponent(sweep.id)}` }, sweep.name);
  const submitted = new Date(sweep.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const row = shownRows.get(sweep.id + sweep.created) ?? h("tr", {},
    h("th", { scope: "row" }, link, h("p", { class: "quiet" }, sweep.id)),
    h("td"), h("td"), h("td", { class: "quiet" }, submitted));
  fill(row.cells[1], stateView(sweep));
  fill(row.cells[2], progressView(sweep));
  return row;
}

function showRows(sweeps) {
  shownRows = new Map(sweeps.map((sweep) => [sweep.id + sweep.created, rowOf(sweep)]));
  const [rows, holder] = [[...shownRows.values()], byId("sweeps")];
  for (const row of [...holder.children]) if (!rows.includes(row)) row.remove();
  rows.forEach((row, place) => holder.children[place] === row || holder.insertBefore(row, holder.children[place] ?? null));
  holder.closest(".card").hidden = !rows.length;
}

function showList({ states, found, page, first, sweeps }) {
  wanted.page = page;
  const offered = [...new Set([...STATES, ...Object.keys(states)])].filter((each) => states[each] || each === wanted.state);
  toggles(byId("states"), offered.map((each) => [each, `${each} `, h("b", {}, count(states[each] ?? 0))]),
    (state) => want({ state: state === wanted.state ? "" : state }));
  press(byId("states"), wanted.state);
  showRows(sweeps);
  const none = Object.keys(states).length ? "No sweep matches." : "No sweeps yet: `evalmill submit` sends one.";
  const some = sweeps.length < found ? `${count(first + 1)} to ${count(first + sweeps.length)} of ` : "";
  fill(byId("count"), found ? `${some}${count(found)} ${found === 1 ? "sweep" : "sweeps"}` : none);
  byId("pages").hidden = !some;
  byId("newer").disabled = !page;
  byId("older").disabled = first + sweeps.length >= found;
  document.querySelector("main").hidden = false;
}

byId("search").value = wanted.find;
byId("search").addEventListener("input", () => want({ find: byId("search").value }));
byId("newer").addEventListener("click", () => want({ page: Math.max(wanted.page - 1, 0) }));
byId("older").addEventListener("click", () => want({ page: wanted.page + 1 }));
follow(async () => {
  const asked = query();
  const list = await ask(`sweeps?${asked}`);
  if (asked === query()) showList(list);
});
