// The problem × model matrix. Only the rows in sight exist, so its size costs nothing.

const ROW = 22;
const SPARE_ROWS = 8;
const FEW_MODELS = 6;

// `onChoose(problem, model, keepModels)` is told of each move, and `onFocus(model)` of a header.
class Matrix {
  constructor(onChoose, onFocus) {
    Object.assign(this, { onChoose, onFocus, element: byId("matrix"), order: [] });
    const [head, body] = this.element.children;
    Object.assign(this, { head, body });
    body.addEventListener("click", ({ target }) => {
      const row = target.closest("[role=row]");
      if (!row) return;
      const column = [...row.children].indexOf(target.closest("[role=gridcell]")) - 1;
      this.choose(Number(row.dataset.place), column < 0 ? this.at[1] : column, column < 0);
      if (byId("answers").getBoundingClientRect().top > innerHeight - 120) byId("problems").scrollIntoView();
    });
    body.addEventListener("mouseover", ({ target }) => {
      if (target.role === "gridcell") target.title = target.ariaLabel;
    });
    this.element.addEventListener("scroll", () => this.drawRows());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    addEventListener("resize", () => this.results && this.draw());
  }

  show(results, order, focus) {
    Object.assign(this, { results, order, focus });
    this.draw();
  }

  draw() {
    const { models, problems, names } = this.results;
    this.ids = withoutPrefix(problems);
    const nameWidth = Math.min(Math.max(usualLength(problems.map((id, place) => `${this.ids[place]} ${names.get(id) ?? ""}`)), 7) * 6.7 + 12, models.length > FEW_MODELS ? 220 : 170, this.element.offsetWidth * 0.4);
    this.element.style.setProperty("--name", `${nameWidth}px`);
    this.element.style.setProperty("--models", models.length);
    this.roomy = (this.element.offsetWidth - nameWidth) / models.length >= 46;
    this.element.classList.toggle("narrow", !this.roomy);
    this.element.ariaRowCount = this.order.length + 1;
    const { hasSteps } = this.results;
    const lines = [...Map.groupBy(models.filter(({ line }) => line !== null), ({ line }) => line)];
    const spans = hasSteps && lines.length > 1 && lines.map(([line, its]) => {
      const span = h("div", { class: `lines line-${line % COLOURS}`, "aria-hidden": true }, data.overview.lines[line]);
      span.style.gridColumn = `${its[0].index + 2} / span ${its.length}`;
      return span;
    });
    const short = withoutPrefix(models.map(({ label }) => label), /^.*[-_/ .=]/);
    const header = (model, column) => h("div", {
      role: "columnheader",
      class: model === this.focus ? "focus" : null,
      title: model.reference ? `${model.label}: gained ${model.gained} and lost ${model.lost} against ${model.reference.label}` : model.label,
      "data-label": model.label,
      "aria-description": model.label,
      click: () => this.onFocus(model),
    },
    h("span", { class: "name" }, hasSteps && model.step !== null ? count(model.step) : breakable(short[column])),
    h("span", { class: "better" }, model.reference && [this.roomy && "▲", count(model.gained)]),
    h("span", { class: "worse" }, model.reference && [this.roomy && "▼", count(model.lost)]));
    fill(this.head,
      h("div", { role: "columnheader" }, h("span", { class: "name" }, hasSteps ? "step" : "model"), h("span", {}, "gained"), h("span", {}, "lost")),
      models.map(header), spans);
    this.body.style.height = `${this.order.length * ROW}px`;
    this.drawn = null;
    this.drawRows();
  }

  drawRows() {
    const first = Math.max(Math.floor(this.element.scrollTop / ROW) - SPARE_ROWS, 0);
    const rows = this.order.slice(first, first + Math.ceil(this.element.clientHeight / ROW) + 2 * SPARE_ROWS);
    // A row that stays in sight stays the same element, so that a scroll never swallows a click.
    const before = this.drawn ?? new Map();
    this.drawn = new Map(rows.map((problem, index) => [problem, before.get(problem) ?? this.row(problem, first + index)]));
    keepChildren(this.body, [...this.drawn.values()]);
    this.mark();
  }

  row(problem, place) {
    const { models, problems, names } = this.results;
    const [id, name] = [problems[problem], names.get(problems[problem])];
    const square = ({ label, right, done, changes }) => {
      const change = ["lost", "", "gained"][Math.sign(changes[problem]) + 1];
      const result = done[problem] ? `${right[problem]} of ${done[problem]} pass` : "no result that counts";
      const shown = done[problem] > 1 ? `${right[problem]}/${done[problem]}` : ["✗", "✓"][right[problem]];
      const element = h("div", {
        role: "gridcell",
        class: done[problem] ? change || null : "absent",
        "aria-label": present([`${id}, ${label}: ${result}`, change]).join(", "),
      }, { gained: "▲", lost: "▼" }[change], this.roomy && done[problem] > 0 && shown);
      element.style.setProperty("--depth", Math.abs(changes[problem]) || right[problem] / done[problem] || 0);
      return element;
    };
    const element = h("div", { role: "row", "aria-rowindex": place + 2, "data-place": problem, "data-problem": id },
      h("div", { role: "rowheader", title: present([id, name]).join(" ") }, this.ids[problem], name && [" ", h("b", {}, name)]),
      models.map(square));
    element.style.top = `${place * ROW}px`;
    return element;
  }

  mark() {
    byId("chosen-square")?.removeAttribute("aria-selected");
    byId("chosen-square")?.removeAttribute("id");
    const square = this.at && this.drawn.get(this.at[0])?.children[this.at[1] + 1];
    if (square) filled(square, { id: "chosen-square", "aria-selected": true }, []);
  }

  // Scrolls the matrix alone: scrollIntoView would move the page too.
  reveal() {
    const { element, head } = this;
    const top = Math.max(this.order.indexOf(this.at[0]), 0) * ROW;
    element.scrollTop = Math.min(Math.max(element.scrollTop, top + ROW + head.offsetHeight - element.clientHeight), top);
    const { offsetLeft, offsetWidth } = head.children[this.at[1] + 1];
    element.scrollLeft = Math.min(
      Math.max(element.scrollLeft, offsetLeft + offsetWidth - element.clientWidth), offsetLeft - head.firstChild.offsetWidth);
    this.drawRows();
  }

  choose(problem, column, keepModels = false) {
    this.at = [problem, column];
    this.reveal();
    this.onChoose(this.results.problems[problem], this.results.models[column], keepModels);
  }

  onKey(event) {
    if (!this.order.length || event.altKey || event.metaKey) return;
    if (event.key === "Enter") return byId("answers").focus();
    const far = event.ctrlKey ? [Infinity, 0] : [0, Infinity];
    const move = {
      ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1],
      PageDown: [10, 0], PageUp: [-10, 0], End: far, Home: far.map((each) => -each),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    const within = (place, { length }) => Math.min(Math.max(place, 0), length - 1);
    const problem = this.order[within(this.order.indexOf(this.at[0]) + move[0], this.order)];
    this.choose(problem, within(this.at[1] + move[1], this.results.models), !move[1]);
  }
}
