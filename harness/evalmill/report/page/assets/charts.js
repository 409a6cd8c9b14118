// A cell's charts. One that would have a single point is left out: a tile has that figure.

const SIDES = ["baseline", "control", "harness"];
const HEIGHT = 240;
// More could not all be labelled.
const MOST_CELLS = 6;

function point(side, x, y, figure, name, labels) {
  labels?.avoidMark(x, y(figure.mean));
  labels?.avoidLine(x, y(figure.low), x, y(figure.high));
  return svg("g", { class: `point ${side}` },
    svg("title", {}, `${name}: ${described(figure)}`),
    line(x, y(figure.low), x, y(figure.high), "whisker"),
    marker(side, x, y(figure.mean)));
}

// Scores over a logarithmic axis. A curve is its side and, for each tick, a figure and its name.
function logCurves(width, ticks, title, curves) {
  const frame = frameOf(width, HEIGHT);
  const span = Math.log(ticks.at(-1) / ticks[0]);
  const place = (tick) => frame.left + 24 + (Math.log(tick / ticks[0]) / span) * (frame.right - frame.left - 48);
  const roomy = ticks.reduceRight((kept, tick) =>
    (kept.length && place(kept[0]) - place(tick) < widthOf(count(kept[0])) + 4 ? kept : [tick, ...kept]), []);
  const x = Object.assign(place, { ticks: roomy, text: count });
  const y = scale(ends(curves.flatMap(([, points]) => points.map(([figure]) => figure))), frame.bottom, frame.top);
  const labels = new Labels(frame);
  const at = (curve, index) => x(ticks[index]) + (curve - (curves.length - 1) / 2) * 8;
  const marks = curves.map(([side, points], curve) => {
    const corners = points.map(([figure], index) => [at(curve, index), y(figure.mean)]);
    corners.slice(1).forEach((corner, index) => labels.avoidLine(...corners[index], ...corner));
    return [
      svg("polyline", { points: corners.join(" "), class: side }),
      points.map(([figure, name], index) => point(side, at(curve, index), y, figure, name, labels)),
    ];
  });
  const texts = curves.map(([side, points], curve) => points.map(([{ mean, text }], index) =>
    (!curve || text !== curves[0][1][index][0].text)
      && labels.beside(at(curve, index), y(mean), text, { needed: ticks.length <= 6, name: side })));
  return [HEIGHT, axes(frame, x, y, title), marks, texts];
}

function passAtKChart({ names, curves }) {
  const sides = Object.keys(curves);
  if (curves.baseline.length < 2) return null;
  const named = (side) => curves[side].map((each) =>
    [each, present([`pass@${each.k}`, sides.length > 1 && names[side]]).join(", ")]);
  return chart({ id: "pass-at-k" }, "pass@k", "Any of k runs passes. Bars are 95% intervals.",
    sides.map((side) => [side, names[side]]),
    (width) => logCurves(width, curves.baseline.map(({ k }) => k), "k", sides.map((side) => [side, named(side)])));
}

function tokenLimitChart({ limits, scores }) {
  if (limits.length < 2) return null;
  const curves = [["baseline", "ended", "ended within it"], ["control", "codeComplete", "or its code did, estimated"]];
  const points = curves.map(([side, which, name]) =>
    [side, limits.map((each) => [each[which], `${count(each.tokens)} tokens, ${name}`])]);
  const note = `${scores.harness ? "One attempt, had" : "Had"} max_tokens been lower. Bars are 95% intervals.`;
  return chart({ id: "token-limit" }, "pass@1 against the token limit", note,
    curves.map(([side, , name]) => [side, name]),
    (width) => logCurves(width, limits.map(({ tokens }) => tokens), "max_tokens", points));
}

function gainsChart(cells, chosen) {
  const groups = cells.filter((cell) => cell.gains.baseline);
  if (!groups.includes(chosen)) return null;
  const gains = groups.flatMap((cell) => Object.values(cell.gains));
  const several = groups.length > 1;
  const pitch = Math.max(21, Math.min(95, 196 / (gains.length + (several ? groups.length : 0))));
  const title = `What ${groups.some((cell) => cell.ceiling) ? "the harness" : "repair"} gains`;
  const note = "Paired by problem. A bar across 0 is undecided.";
  return chart({ id: "gains" }, title, note, [], (width) => {
    const [left, right] = [128, width - 64];
    const x = scale([0, ...ends(gains)], left, right, Math.min(Math.max((right - left) / 70, 2), 6));
    let top = 4;
    const row = (name, gain) => {
      const y = (top += pitch) - pitch / 2;
      const tone = ["worse", "unclear", "better"][gain.direction + 1];
      return svg("g", { class: `point ${tone}` },
        svg("title", {}, `${gain.text}, ${gain.evidence}`),
        label(several ? 8 : 0, y + 4, "start", `vs ${name}`),
        line(x(gain.low), y, x(gain.high), y, "interval"),
        svg("circle", { cx: x(gain.mean), cy: y, r: 5, class: "mark" }),
        label(width, y + 4, "end", gain.text, "value"));
    };
    const rows = groups.map((cell) => svg("g", { class: cell === chosen ? null : "other" },
      several && label(0, (top += pitch) - 5, "start", fitted(cell.model, width), "value"),
      Object.entries(cell.gains).map(([against, gain]) => row(cell.names[against], gain))));
    const rules = x.ticks.map((tick) => [
      line(x(tick), 4, x(tick), top, x.text(tick) === "0" ? "zero" : "rule"),
      label(x(tick), top + 16, "middle", x.text(tick)),
    ]);
    const { comparisons } = chosen.gains.baseline;
    const unit = comparisons > 1 ? `95% intervals, corrected for ${comparisons} comparisons` : "pass@1 gained, 95% interval";
    return [top + 38, rules, rows, label(width / 2, top + 34, "middle", unit)];
  });
}

// `all` are the cells of the chosen one's benchmark.
function tokensChart(all, chosen) {
  const known = (cell) => SIDES.filter((side) => cell.scores[side]?.tokens);
  const spending = all.filter((cell) => known(cell).length);
  if (!spending.includes(chosen)) return null;
  const first = Math.max(Math.min(spending.indexOf(chosen) - MOST_CELLS / 2, spending.length - MOST_CELLS), 0);
  const cells = spending.slice(first, first + MOST_CELLS);
  const chosenLast = cells.toSorted((a, b) => (a === chosen) - (b === chosen));
  const scores = cells.flatMap((cell) => known(cell).map((side) => cell.scores[side]));
  if (scores.length < 2) return null;
  const namesOf = (side) =>
    new Set(cells.filter((cell) => known(cell).includes(side)).map(({ names }) => names[side]));
  const legend = SIDES.map((side) => [side, [...namesOf(side)].join(" or ")]).filter(([, name]) => name);
  const which = cells.length < spending.length ? `${cells.length} of the ${count(spending.length)} cells on` : "On";
  const note = `${which} ${chosen.benchmark}. Up and left is better.`;
  return chart({ id: "tokens" }, "pass@1 against tokens", note, legend, (width) => {
    const frame = frameOf(width, HEIGHT);
    const spent = scores.flatMap(({ tokens }) => [tokens * 0.93, tokens * 1.07]);
    const x = scale(spent, frame.left, frame.right - 10, Math.min(width / 100, 6));
    const y = scale(ends(scores), frame.bottom, frame.top);
    const labels = new Labels(frame);
    const marks = chosenLast.map((cell) => svg("g", { class: cell === chosen ? null : "other" }, known(cell).map((side) => {
      const [{ baseline }, score] = [cell.scores, cell.scores[side]];
      const name = present([cell.model, legend.length > 1 && cell.names[side], `${count(Math.round(score.tokens))} tokens`]);
      return [
        baseline.tokens && line(x(baseline.tokens), y(baseline.mean), x(score.tokens), y(score.mean), "link"),
        point(side, x(score.tokens), y, score, name.join(", "), labels),
      ];
    })));
    // Among several cells, a name at the end of its dotted lines stands for all its points.
    const texts = chosenLast.toReversed().map((cell) => known(cell).slice(cells.length > 1 ? -1 : 0).map((side) =>
      labels.beside(x(cell.scores[side].tokens), y(cell.scores[side].mean),
        cells.length > 1 ? cell.model : cell.names[side], { needed: true, name: cell === chosen ? "value" : "unclear" })));
    return [HEIGHT, axes(frame, x, y, "tokens a run"), marks, texts];
  });
}
