const SIDES = ["baseline", "control", "harness"];
const WIDTH = 420;
const HEIGHT = 230;
const PLOT = { left: 42, right: WIDTH - 18, top: 12, bottom: HEIGHT - 38 };

// A linear scale whose ends and ticks are round numbers.
function scale(values, from, to) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const span = values.reduce((a, b) => Math.max(a, b)) - low || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= span / 5 - 1e-12);
  const first = Math.floor(low / step + 1e-9);
  const last = Math.ceil((low + span) / step - 1e-9);
  const place = (value) => from + ((value / step - first) / (last - first)) * (to - from);
  place.ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  place.text = (value) => (Math.abs(value) < 1e-12 ? "0" : value.toLocaleString("en", {
    minimumFractionDigits: Math.max(0, -Math.floor(Math.log10(step) + 1e-9)),
  }));
  return place;
}

const line = (x1, y1, x2, y2, name = null) => svg("line", { x1, y1, x2, y2, class: name });
const label = (x, y, anchor, text, name = null) =>
  svg("text", { x, y, "text-anchor": anchor, class: name }, text);
const ends = (figures) => figures.flatMap(({ low, high }) => [low, high]);
const described = (figure) => `${figure.text} (95% interval ${figure.interval})`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// Shape as well as colour tells the three apart.
function marker(side, x, y) {
  if (side === "baseline") return svg("circle", { cx: x, cy: y, r: 4.5, class: "mark" });
  const d = side === "control" ? `M${x} ${y - 6}l6 6-6 6-6-6z` : `M${x - 4.5} ${y - 4.5}h9v9h-9z`;
  return svg("path", { d, class: "mark" });
}

function key(side) {
  const attributes = { viewBox: "0 0 14 14", class: `key ${side}`, "aria-hidden": true };
  return svg("svg", attributes, marker(side, 7, 7));
}

function chart(id, title, note, legend, height, ...marks) {
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title });
  return h("figure", { class: "card", id },
    h("figcaption", {}, h("h2", {}, title), h("p", { class: "quiet" }, note)),
    h("div", { class: "plot" }, fill(drawing, marks)),
    h("p", { class: "legend" }, legend.map(([side, name]) => h("span", {}, key(side), name))));
}

function axes(x, y, title) {
  return [
    y.ticks.map((tick) => [
      line(PLOT.left, y(tick), PLOT.right, y(tick), "rule"),
      label(PLOT.left - 7, y(tick) + 4, "end", y.text(tick)),
    ]),
    x.ticks.map((tick) => label(x(tick), PLOT.bottom + 16, "middle", x.text(tick))),
    label((PLOT.left + PLOT.right) / 2, HEIGHT - 4, "middle", title),
  ];
}

function point(side, x, y, figure, name) {
  return svg("g", { class: `point ${side}` },
    svg("title", {}, `${name}: ${described(figure)}`),
    line(x, y(figure.low), x, y(figure.high), "whisker"),
    marker(side, x, y(figure.mean)));
}

function passAtKChart({ names, curves }) {
  const sides = Object.keys(curves);
  const ticks = curves.baseline.map(({ k }) => k);
  const most = Math.log(ticks.at(-1));
  const place = (k) =>
    PLOT.left + 20 + (most ? Math.log(k) / most : 0.5) * (PLOT.right - PLOT.left - 40);
  const x = Object.assign(place, { ticks, text: String });
  const y = scale(ends(Object.values(curves).flat()), PLOT.bottom, PLOT.top);
  const curve = (side, index) => {
    const at = (k) => x(k) + (index - (sides.length - 1) / 2) * 8;
    const points = curves[side].map(({ k, mean }) => `${at(k)},${y(mean)}`).join(" ");
    return [
      svg("polyline", { points, class: side }),
      curves[side].map((each) => point(side, at(each.k), y, each, `pass@${each.k}, ${names[side]}`)),
    ];
  };
  return chart("pass-at-k", "pass@k", "Any of k runs passes. Bars are 95% intervals.",
    sides.map((side) => [side, names[side]]), HEIGHT, axes(x, y, "k"), sides.map(curve));
}

function gainsChart(cells, chosen) {
  const gains = cells.flatMap((cell) => Object.values(cell.gains));
  if (!gains.length) return null;
  const [left, right] = [122, WIDTH - 64];
  const x = scale([0, ...ends(gains)], left, right);
  const groups = cells.filter((cell) => cell.gains.baseline);
  const several = cells.length > 1;
  const pitch = Math.max(21, Math.min(95, 190 / (gains.length + (several ? groups.length : 0))));
  let top = 4;
  const row = (name, gain) => {
    const y = (top += pitch) - pitch / 2;
    const tone = ["worse", "unclear", "better"][gain.direction + 1];
    return svg("g", { class: `point ${tone}` },
      svg("title", {}, `${gain.text}, ${gain.evidence}`),
      label(several ? 8 : 0, y + 4, "start", `vs ${name}`),
      line(x(gain.low), y, x(gain.high), y, "interval"),
      svg("circle", { cx: x(gain.mean), cy: y, r: 5, class: "mark" }),
      label(WIDTH, y + 4, "end", gain.text, "value"));
  };
  const rows = groups.map((cell) => svg("g", { class: cell.label === chosen ? null : "other" },
    several && label(0, (top += pitch) - 5, "start", shortened(cell.label, 56), "value"),
    Object.entries(cell.gains).map(([against, gain]) => row(cell.names[against], gain))));
  const rules = x.ticks.map((tick) => [
    line(x(tick), 4, x(tick), top, x.text(tick) === "0" ? "zero" : "rule"),
    label(x(tick), top + 16, "middle", x.text(tick)),
  ]);
  const note = "Paired by problem. A bar across 0 is undecided.";
  const unit = groups.length > 1 ? `corrected for ${groups.length} comparisons` : "95% interval";
  return chart("gains", "What repair gains", note, [], top + 38, rules, rows,
    label((left + right) / 2, top + 34, "middle", `pass@1 gained, ${unit}`));
}

function tokensChart(cells, chosen) {
  const known = (cell) => SIDES.filter((side) => cell.scores[side]?.tokens);
  const scores = cells.flatMap((cell) => known(cell).map((side) => cell.scores[side]));
  if (!scores.length) return null;
  const x = scale([0, ...scores.map(({ tokens }) => tokens * 1.03)], PLOT.left, PLOT.right);
  const y = scale(ends(scores), PLOT.bottom, PLOT.top);
  const group = (cell) => {
    const { baseline } = cell.scores;
    return svg("g", { class: cell.label === chosen ? null : "other" }, known(cell).map((side) => {
      const score = cell.scores[side];
      const name = `${cell.label}, ${cell.names[side]}, ${count(Math.round(score.tokens))} tokens`;
      return [
        baseline.tokens &&
          line(x(baseline.tokens), y(baseline.mean), x(score.tokens), y(score.mean), "link"),
        point(side, x(score.tokens), y, score, name),
      ];
    }));
  };
  const namesOf = (side) =>
    new Set(cells.filter((cell) => known(cell).includes(side)).map(({ names }) => names[side]));
  const legend = SIDES.map((side) => [side, [...namesOf(side)].join(" or ")]).filter(([, name]) => name);
  const note = `Up and left is better.${cells.length > 1 ? " Other cells are pale." : ""}`;
  const chosenLast = cells.toSorted((a, b) => (a.label === chosen) - (b.label === chosen));
  return chart("tokens", "pass@1 against tokens", note, legend, HEIGHT,
    axes(x, y, "tokens a run"), chosenLast.map(group));
}

function tokenLimitChart({ limits }) {
  if (limits.length < 2) return null;
  const ticks = limits.map(({ tokens }) => tokens);
  const span = Math.log(ticks.at(-1) / ticks[0]);
  const place = (tokens) =>
    PLOT.left + 20 + (Math.log(tokens / ticks[0]) / span) * (PLOT.right - PLOT.left - 40);
  // The sweep's own limit keeps its label, where the one before it comes too close.
  const roomy = ticks.filter((tick, index) => place(ticks[index + 1] ?? Infinity) - place(tick) > 36
    || (index < ticks.length - 2 && index % 2 === 0));
  const x = Object.assign(place, { ticks: roomy, text: count });
  const y = scale(ends(limits.flatMap((each) => [each.ended, each.codeComplete])), PLOT.bottom, PLOT.top);
  const curves = [
    ["baseline", "ended", "ended within it", -3],
    ["control", "codeComplete", "or its code did, estimated", 3],
  ];
  const curve = ([side, which, name, shift]) => [
    svg("polyline", {
      points: limits.map((each) => `${x(each.tokens) + shift},${y(each[which].mean)}`).join(" "),
      class: side,
    }),
    limits.map((each) => point(side, x(each.tokens) + shift, y, each[which], `${count(each.tokens)} tokens, ${name}`)),
  ];
  return chart("token-limit", "pass@1 against the token limit", "One attempt, had max_tokens been lower.",
    curves.map(([side, , name]) => [side, name]), HEIGHT, axes(x, y, "max_tokens"), curves.map(curve));
}
