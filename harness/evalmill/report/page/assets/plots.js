// What all charts share. Each is drawn at the width that it has, so its text keeps its size.

const frameOf = (width, height) => ({ left: 44, right: width - 14, top: 10, bottom: height - 38, height });

// A linear scale whose ends and ticks are round numbers.
function scale(values, from, to, parts = 5) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const span = values.reduce((a, b) => Math.max(a, b)) - low || 1;
  const power = 10 ** Math.floor(Math.log10(span / parts));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= span / parts - 1e-12);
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

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text) {
  ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

// Labels tend to differ at their ends, so the middle goes.
function fitted(text, room) {
  const letters = [...text];
  for (let kept = Math.min(letters.length, 200) >> 1; widthOf(text) > room && kept > 1;) {
    kept--;
    text = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  }
  return text;
}

// Puts text beside points, clear of all other text and marks, and of lines where it can.
class Labels {
  constructor(frame) {
    Object.assign(this, { frame, taken: [], marks: [], lines: [] });
  }

  avoidMark(x, y) {
    this.marks.push([x, y]);
    this.taken.push([x - 5, y - 5, x + 5, y + 5]);
  }

  avoidLine(x1, y1, x2, y2) {
    const parts = Math.ceil(Math.hypot(x2 - x1, y2 - y1) / 6) || 1;
    for (let part = 0; part <= parts; part++) {
      const [x, y] = [x1 + ((x2 - x1) * part) / parts, y1 + ((y2 - y1) * part) / parts];
      this.lines.push([x, y, x, y]);
    }
  }

  // One that is `needed` may move away, and then has a line to its point. Another is left out.
  beside(x, y, whole, { needed = false, name = "" } = {}) {
    const { left, right, top, bottom } = this.frame;
    const text = fitted(whole, (right - left) * 0.7);
    const [across, down] = [widthOf(text) / 2 + 2, 8];
    const around = (gap) => [[0, -1], [1, 0], [0, 1], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]].map(([dx, dy]) => {
      const away = dx && dy ? gap * 0.5 : gap;
      const [cx, cy] = [x + dx * (across + away), y + dy * (down + away)];
      const inside = Math.min(Math.max(cx, left + across), right + 12 - across);
      return { gap, box: [inside - across, cy - down, inside + across, cy + down] };
    });
    const clearOf = (boxes) => ({ box: [x1, y1, x2, y2] }) => y1 >= top - 10 && y2 <= bottom
      && !boxes.some((other) => x1 < other[2] && x2 > other[0] && y1 < other[3] && y2 > other[1]);
    const gaps = needed ? [6, 12, 22, 38, 54, 70, 86, 102, 118, 134, 150, 166] : [6, 10];
    const free = gaps.flatMap(around).filter(clearOf(this.taken));
    const away = ([x1, y1, x2, y2], [px, py]) => Math.hypot(Math.max(x1 - px, 0, px - x2), Math.max(y1 - py, 0, py - y2));
    const isItsOwn = ({ gap, box }) => gap <= 12 && this.marks.every((mark) => away(box, mark) >= away(box, [x, y]) - 0.5);
    const clean = free.filter(({ gap }) => gap < 60).filter(clearOf(this.lines));
    const found = clean.find(isItsOwn) ?? (needed && (clean.find(({ gap }) => gap > 12) ?? free[0]));
    if (!found) return null;
    const [x1, y1, x2, y2] = found.box;
    this.taken.push(found.box);
    return [
      !isItsOwn(found) && line(x, y, Math.min(Math.max(x, x1), x2), Math.min(Math.max(y, y1), y2), "leader"),
      label((x1 + x2) / 2, y2 - 4, "middle", text, `beside ${name}`),
    ];
  }
}

const SHAPES = {
  baseline: "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  control: "m0-6l6 6-6 6-6-6z",
  harness: "m-4.5-4.5h9v9h-9z",
  up: "m0-6l6 10.5h-12z",
  down: "m0 6l6-10.5h-12z",
};

// Shape as well as colour tells the sides, and the lines of a curve, apart.
function marker(kind, x, y) {
  const shapes = Object.values(SHAPES);
  const shape = SHAPES[kind] ?? shapes[Number(kind.replace("line-", "")) % shapes.length];
  return svg("path", { d: `M${x} ${y}${shape}`, class: "mark" });
}

function key(kind) {
  const attributes = { viewBox: "0 0 14 14", class: `key ${kind}`, "aria-hidden": true };
  return svg("svg", attributes, marker(kind, 7, 7));
}

// `draw(width)` gives the height and then the marks, when `drawPlots` asks.
function chart(attributes, title, note, legend, draw) {
  return h("figure", { class: "card", ...attributes },
    h("figcaption", {}, h("h2", {}, title), h("p", { class: "quiet" }, note)),
    Object.assign(h("div", { class: "plot" }), { draw, name: title }),
    legend.length > 1 && h("p", { class: "legend" }, legend.map(([kind, name]) => h("span", {}, key(kind), name))));
}

function drawPlots() {
  const plots = [...document.querySelectorAll(".plot")].map((plot) => [plot, plot.offsetWidth]);
  for (const [plot, width] of plots) {
    if (!width || width === plot.drawnAt) continue;
    plot.drawnAt = width;
    const [height, ...marks] = plot.draw(width);
    fill(plot, svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": plot.name }, marks));
  }
}

function axes({ left, right, bottom, height }, x, y, title) {
  return [
    y.ticks.map((tick) => [
      line(left, y(tick), right, y(tick), "rule"),
      label(left - 7, y(tick) + 4, "end", y.text(tick)),
    ]),
    x.ticks.map((tick) => label(x(tick), bottom + 16, "middle", x.text(tick), "tick")),
    label((left + right) / 2, height - 4, "middle", title),
  ];
}

addEventListener("resize", drawPlots);
