// The overview's plots, one for the average and one for each benchmark: over steps, or by model.
// A point is an entry of the table with its `figure` in that column.

const MOST_LEVELS = 3;
const MOST_POINTS = 12;
const COLOURS = 6;

const hooks = ({ label, step, figure: { mean, low, high } }) =>
  ({ "data-label": label, "data-step": step, "data-mean": mean, "data-low": low, "data-high": high });

function stepAxis(steps, { left, right }) {
  const [first, last] = [Math.min(...steps), Math.max(...steps)];
  const x = (step) => left + 22 + (last > first ? (step - first) / (last - first) : 0.5) * (right - left - 44);
  const room = widthOf(count(last)) + 10;
  const own = [...new Set(steps)].sort((a, b) => a - b);
  const fit = own.every((step, index) => !index || x(step) - x(own[index - 1]) >= room);
  const ticks = fit ? own : scale(steps, 0, 1, Math.max((right - left - 44) / (room + 10), 2)).ticks
    .filter((tick) => Number.isInteger(tick) && tick >= first && tick <= last);
  return Object.assign(x, { ticks, text: count });
}

function curveChart(title, points, lines, left) {
  const stepless = points.filter(({ step }) => step === null);
  const levels = stepless.slice(0, MOST_LEVELS);
  const curves = lines.map((name, index) => ({
    name,
    kind: `line-${index % COLOURS}`,
    points: points.filter((each) => each.line === index).sort((a, b) => a.step - b.step),
  })).filter((curve) => curve.points.length);
  const drawn = curves.flatMap((curve) => curve.points);
  const note = present([
    curves.length > 1 ? "pass@1. Bands are 95% intervals." : "pass@1. The band is its 95% interval.",
    stepless.length > levels.length && `Of ${stepless.length} models without a step, the first ${levels.length} are drawn.`,
    left,
  ]).join(" ");
  const legend = curves.map(({ kind, name }) => [kind, name]);
  return chart({ class: `card curve${drawn.length > MOST_POINTS ? " long" : ""}`, "data-column": title }, title, note, legend, (width) => {
    const frame = frameOf(width, HEIGHT);
    const x = stepAxis(drawn.map(({ step }) => step), frame);
    const y = scale([...ends(drawn.map(({ figure }) => figure)), ...levels.map(({ figure }) => figure.mean)], frame.bottom, frame.top);
    const labels = new Labels(frame);
    const at = (each, end = "mean") => [x(each.step), y(each.figure[end])];
    const bands = curves.map(({ kind, points: its }) => svg("polygon", {
      class: `band ${kind}`,
      points: [...its.map((each) => at(each, "high")), ...its.toReversed().map((each) => at(each, "low"))].join(" "),
    }));
    const flat = levels.map((each) => {
      const across = [frame.left, y(each.figure.mean), frame.right, y(each.figure.mean)];
      labels.avoidLine(...across);
      return svg("g", { class: "level", ...hooks(each) },
        svg("title", {}, `${each.label}: ${described(each.figure)}`), line(...across));
    });
    const marks = curves.map(({ kind, name, points: its }) => {
      its.slice(1).forEach((each, index) => labels.avoidLine(...at(its[index]), ...at(each)));
      const crowded = its.length * 12 > width;
      return svg("g", { class: kind, "data-line": name },
        svg("polyline", { points: its.map((each) => at(each)).join(" ") }),
        its.map((each) => {
          const [cx, cy] = at(each);
          labels.avoidMark(cx, cy);
          return svg("g", { class: "point", ...hooks(each) },
            svg("title", {}, `${each.label}: ${described(each.figure)}`),
            its.length === 1 && line(...at(each, "low"), ...at(each, "high"), "whisker"),
            crowded ? svg("circle", { cx, cy, r: 2.5, class: "mark" }) : marker(kind, cx, cy));
        }));
    });
    const top = drawn.reduce((a, b) => (b.figure.mean > a.figure.mean ? b : a));
    const value = (each, needed, name = "value") => labels.beside(...at(each), each.figure.text, { needed, name });
    const texts = [
      value(top, true),
      levels.map((each) => labels.beside(frame.left, y(each.figure.mean), `${each.label} ${each.figure.text}`, { needed: true, name: "unclear" })),
      curves.length > 1 && curves.map(({ kind, name, points: its }) =>
        labels.beside(...at(its.at(-1)), name, { needed: curves.length <= COLOURS, name: kind })),
      curves.map(({ kind, points: its }) => (its.length * 45 > width ? [its[0], its.at(-1)] : its)
        .map((each) => each !== top && value(each, curves.length === 1, kind))),
    ];
    return [HEIGHT, axes(frame, x, y, "step"), bands, flat, marks, texts];
  });
}

function pointsChart(title, all, left) {
  const points = all.slice(0, MOST_POINTS);
  const note = present([
    "pass@1. Bars are 95% intervals.", points.length < all.length && `The table's first ${points.length} of ${count(all.length)}.`, left,
  ]).join(" ");
  return chart({ class: "card points", "data-column": title }, title, note, [], (width) => {
    const pitch = Math.min(Math.max(210 / points.length, 30), 56);
    const x = scale(ends(points.map(({ figure }) => figure)), 16, width - 16, Math.min(width / 80, 6));
    const bottom = pitch * points.length + 4;
    const rules = x.ticks.map((tick) =>
      [line(x(tick), 0, x(tick), bottom, "rule"), label(x(tick), bottom + 15, "middle", x.text(tick))]);
    const rows = points.map((each, index) => {
      const [y, { mean, low, high, text }] = [pitch * (index + 0.5) + 7, each.figure];
      const name = `${fitted(each.label, width - 60)} ${text}`;
      const half = widthOf(name) / 2;
      return svg("g", { class: "point line-0", ...hooks(each) },
        svg("title", {}, `${each.label}: ${described(each.figure)}`),
        label(Math.min(Math.max(x(mean), half), width - half), y - 9, "middle", name, "beside value"),
        line(x(low), y, x(high), y, "interval"),
        marker("baseline", x(mean), y));
    });
    return [bottom + 20, rules, rows];
  });
}

// A point says what its square in the table does, such as how much of it is done.
const worded = ({ figure, words }) => ({ ...figure, text: present([figure.text, words?.replace("(warning)", "⚠")]).join(" ") });

// A stopped cell has no score, and one that is not comparable has no place beside the others.
function overviewCharts({ columns, entries, lines, averaged }) {
  const plots = columns.map((title, column) => [title, ({ scores }) => scores[column]]);
  if (averaged) plots.unshift(["average", ({ average }) => average && { figure: average }]);
  return plots.map(([title, scoreOf]) => {
    const having = entries.filter(scoreOf);
    const points = having.filter((entry) => scoreOf(entry).figure && !scoreOf(entry).apart)
      .map((entry) => ({ ...entry, figure: worded(scoreOf(entry)) }));
    if (points.length < 2) return null;
    const left = having.length > points.length && `${count(having.length - points.length)} not drawn: see the table.`;
    const steps = new Set(points.map(({ step }) => step).filter((step) => step !== null));
    return steps.size > 1 ? curveChart(title, points, lines, left) : pointsChart(title, points, left);
  });
}
