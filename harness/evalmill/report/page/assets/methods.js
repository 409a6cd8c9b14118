// pass@1 against tokens: a line for each method, asking again, and the ceiling.

const METHOD_COLOURS = 9;
const MOST_METHOD_CURVES = 6;
const NAME_PITCH = 15;

// Logarithmic where the tokens span enough for the cheap budgets to crowd.
function tokenAxis(least, most, left, right) {
  if (!least || most < 4 * least) {
    const linear = scale([least * 0.95, most], left, right, Math.min((right - left) / 80, 8));
    return Object.assign(linear, { title: "tokens a run" });
  }
  const x = (tokens) => left + 16 + (Math.log(tokens / least) / Math.log(most / least)) * (right - left - 24);
  const round = (factors) => Array.from({ length: 13 }, (_, power) => factors.map((each) => each * 10 ** power))
    .flat().filter((tick) => x(tick) >= left && x(tick) <= right);
  const fit = (ticks) => ticks.every((tick, at) => !at || x(tick) - x(ticks[at - 1]) > widthOf(count(tick)) + 14);
  const ticks = [[1, 2, 3, 5, 7], [1, 2, 5], [1, 3]].map(round).find(fit) ?? round([1]);
  return Object.assign(x, { ticks, text: count, title: "tokens a run, on a log scale" });
}

// The control and the ceiling go on past the methods' tokens, and are cut there.
function upTo(points, most, x) {
  const past = points.findIndex(({ tokens }) => tokens > most * 1.0001);
  if (past < 1) return points;
  const [a, b] = [points[past - 1], points[past]];
  const share = (x(most) - x(a.tokens)) / (x(b.tokens) - x(a.tokens));
  const cut = Object.fromEntries(["mean", "low", "high"].map((end) => [end, a[end] + share * (b[end] - a[end])]));
  return [...points.slice(0, past), { ...cut, tokens: most }];
}

// Each as near its wanted height as the others allow. They come sorted from the top.
function stacked(wanted, top, bottom) {
  const runs = [];
  for (const height of wanted) {
    let run = { sum: height, size: 1 };
    const start = ({ sum, size }) =>
      Math.max(Math.min(sum / size - ((size - 1) * NAME_PITCH) / 2, bottom - (size - 1) * NAME_PITCH), top);
    while (runs.length && runs.at(-1).start + runs.at(-1).size * NAME_PITCH > start(run)) {
      const { sum, size } = runs.pop();
      run = { sum: sum + run.sum, size: size + run.size };
    }
    runs.push({ ...run, start: start(run) });
  }
  return runs.flatMap(({ start, size }) => Array.from({ length: size }, (_, at) => start + at * NAME_PITCH));
}

function drawMethods(lines, width) {
  const height = Math.max(Math.min(width * 0.46, 500), 300, lines.length * NAME_PITCH + 60);
  const room = Math.min(Math.max(...lines.map(({ name }) => widthOf(name))), width * 0.3);
  const frame = { ...frameOf(width, height), right: width - room - 44 };
  const spent = lines.filter(({ role }) => role === "method").flatMap(({ points }) => points.map(({ tokens }) => tokens));
  const most = Math.max(...spent);
  const x = tokenAxis(Math.min(...spent), most, frame.left, frame.right);
  const shown = lines.map((each) => ({ ...each, points: upTo(each.points, most, x) }));
  const heights = shown.flatMap(({ role, points }) => (role === "ceiling" ? points.map(({ mean }) => mean) : ends(points)));
  const y = scale(heights, frame.bottom, frame.top, height / 50);
  const at = (point, end = "mean") => [x(point.tokens), y(point[end])];
  shown.sort((a, b) => b.points.at(-1).mean - a.points.at(-1).mean);
  const named = stacked(shown.map(({ points }) => y(points.at(-1).mean)), frame.top, frame.bottom);
  const dot = ({ name, role, shape }, point) => point.about && svg("g", { class: "point", "data-tokens": point.tokens, "data-mean": point.mean },
    svg("title", {}, `${name}, ${point.about}: ${described(point)}`),
    point.better && svg("circle", { cx: x(point.tokens), cy: y(point.mean), r: 9, class: "ring" }),
    role === "method" ? marker(shape, ...at(point)) : svg("circle", { cx: x(point.tokens), cy: y(point.mean), r: 3, class: "mark" }));
  const groups = shown.map((each, place) => {
    const { role, kind, name, shape, points } = each;
    const [end, edge] = [at(points.at(-1)), frame.right + 6];
    return svg("g", { class: `series ${role} ${kind}`, "data-line": name },
      role !== "ceiling" && svg("polygon", {
        class: "band",
        points: [...points.map((point) => at(point, "high")), ...points.toReversed().map((point) => at(point, "low"))].join(" "),
      }),
      svg("polyline", { class: "to-name", points: [end, [edge, end[1]], [edge + 14, named[place]]].join(" ") }),
      svg("polyline", { class: "course", points: points.map((point) => at(point)).join(" ") }),
      points.slice(1).map((point) => dot(each, point)),
      role === "method" && marker(shape, edge + 22, named[place]),
      label(edge + (role === "method" ? 32 : 18), named[place] + 4, "start", fitted(name, room), "beside"));
  });
  const [start] = lines[0].points;
  const one = svg("g", { class: "point baseline" },
    svg("title", {}, `${start.about}: ${described(start)}`),
    marker("baseline", ...at(start)),
    label(x(start.tokens) - 10, y(start.mean) + 20, "start", "one sample", "beside value"));
  const isControl = (group) => group.classList.contains("again");
  return [height, axes(frame, x, y, x.title), groups.toSorted((a, b) => isControl(a) - isControl(b)), one];
}

function methodsView({ subject, score, conclusion, notes, table, lines }, place) {
  const methods = lines.filter(({ role }) => role === "method");
  const styled = lines.map((each) => {
    const number = methods.indexOf(each);
    return { ...each, kind: number < 0 ? "" : `method-${number % METHOD_COLOURS}`, shape: `line-${number}` };
  });
  const ringed = lines.some(({ points }) => points.some(({ better }) => better));
  const note = `${subject}. Up and left is better. Bands are 95% intervals.${ringed ? " A ring marks a point that beats asking again." : ""}`;
  const title = `Methods at equal tokens: ${score}`;
  const figure = lines.length
    ? chart({ class: "methods" }, title, note, [], (width) => drawMethods(styled, width))
    : h("figure", { class: "methods" }, h("figcaption", {}, h("h2", {}, title), h("p", { class: "quiet" }, subject)));
  figure.firstChild.append(h("p", { class: "winner" }, h("b", {}, conclusion[0]), " ", conclusion[1]));
  return h("div", { class: "card" }, figure, notes.map(block),
    table.length > 0 && part(`methods-${place}`, "The figures", false, table.map(block)));
}

// A cell has its own model's curve, and the overview the first few.
function showMethods() {
  const all = data.methods.filter(({ cells }) => state.cell === null || cells.includes(state.cell));
  // With several methods of one model, the curve is what the sweep is about.
  const opens = all.length === 1 && all[0].lines.filter(({ role }) => role === "method").length > 1;
  const next = byId(state.cell !== null ? "details" : opens ? "leaders" : "summary");
  if (next.previousElementSibling !== byId("methods")) next.before(byId("methods"));
  const left = all.length - MOST_METHOD_CURVES;
  fill(byId("methods"), all.slice(0, MOST_METHOD_CURVES).map(methodsView),
    left > 0 && h("p", { class: "quiet" }, `${counted(left, "more curve")} can be found with their cells.`));
}
