// The overview: which model to choose, the table, its plots, and the problems behind it.

const MOST_CONCLUSIONS = 6;
const MOST_CAUTIONS = 4;

function figureView(figure) {
  return [h("b", {}, figure.text), " ", h("span", { class: "quiet" }, `[${figure.interval.replace(" to ", ", ")}]`)];
}

function leaderboardView({ columns, entries, averaged }) {
  const steps = entries.some(({ step, label }) => step !== null && !label.includes(step));
  const [ranks, behind] = [entries.length > 1, entries.some((entry) => entry.behind)];
  const square = (column, figure, ...content) =>
    h("td", { "data-column": column, "data-mean": figure?.mean ?? null }, present(content).length ? content : "–");
  const spent = (tokens) => tokens && h("span", { class: "quiet spent" }, " ", tokens);
  const row = (entry) => {
    const standing = ranks ? entry.standing || (entry.unranked ? "unranked" : "behind") : null;
    const badge = { best: "★ best", tied: "≈ tied" }[standing];
    return h("tr", { "data-label": entry.label, "data-standing": standing },
      h("th", { scope: "row" }, breakable(entry.label)),
      ranks && h("td", { title: entry.unranked ? `Not ranked, as ${entry.unranked}` : null },
        badge && h("span", { class: "standing" }, badge),
        entry.unranked && [" ", h("span", { class: "standing unranked" }, "not ranked")]),
      steps && h("td", {}, entry.step === null ? "–" : count(entry.step)),
      entry.scores.map((score, column) => square(columns[column], score?.figure, score
        && h("a", { href: `#cell=${score.cell + 1}` }, score.figure && [figureView(score.figure), " "], score.words),
        spent(score?.tokens))),
      averaged && square("average", entry.average, entry.average && figureView(entry.average), spent(entry.tokens)),
      behind && square("behind", entry.behind, entry.behind && figureView(entry.behind)));
  };
  const titles = present(["model", ranks && "standing", steps && "step", columns, averaged && "average", behind && "difference from the best"]);
  return h("table", { id: "leaderboard" },
    h("thead", {}, h("tr", {}, titles.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, entries.map(row)));
}

// All of the overview but its problems.
function showLeaders() {
  const { overview } = data;
  const unfinished = data.sweeps.length === 1 ? data.sweeps[0].notes.filter(({ tone }) => tone === "warning") : [];
  // One model is no choice, and a sweep with repair has a question of its own.
  const concluding = data.cells.filter(({ repairs }) => repairs || overview.entries.length === 1);
  const cautions = overview.cautions.map((text) => block({ text, tone: "warning" }));
  fill(byId("choosing"), overview.choice && h("p", { id: "choice" }, overview.choice));
  fill(byId("standings"), leaderboardView(overview));
  fill(byId("board-notes"),
    concluding.length <= MOST_CONCLUSIONS && concluding.map(({ label, conclusion }) =>
      h("p", { class: "conclusion" }, h("b", {}, `${label}: `), conclusion)),
    unfinished.map(block),
    cautions.splice(0, cautions.length > MOST_CAUTIONS + 1 ? MOST_CAUTIONS : Infinity),
    cautions.length > 0 && part("cautions", `${count(cautions.length)} more cautions`, false, cautions),
    overview.key.map(block));
  fill(byId("curves"), overviewCharts(overview));
  drawPlots();
}

function showOverview(place, how) {
  showView(null);
  byId("suites").hidden = true;
  showLeaders();
  problems.show(place, how);
}
