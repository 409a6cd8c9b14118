const SQUARE = 15;
const MANY_RUNS = 5000;

const isFinished = (fate) => !["failed", "unfinished"].includes(fate);
const isFound = (id, names, words) =>
  `${id} ${names.get(id) ?? ""}`.toLowerCase().includes(words.trim().toLowerCase());

// A few long names do not take the room of all.
const usualLength = (names) => names.map(({ length }) => length).sort((a, b) => a - b)[Math.floor(names.length * 0.95)] ?? 1;

// A prefix that every name has says nothing, and takes room. It ends where `pattern` does.
function withoutPrefix(names, pattern = /^.*\//) {
  let common = names[0]?.slice(0, -1) ?? "";
  for (const name of names) while (!name.slice(0, -1).startsWith(common)) common = common.slice(0, -1);
  const skip = common.match(pattern)?.[0].length ?? 0;
  return names.map((name) => name.slice(skip));
}

// One cell's problem × sample grid. `onChoose(row, sample)` is told of each move.
class Grid {
  constructor(onChoose) {
    Object.assign(this, { onChoose, element: byId("grid"), fate: "" });
    const placeOf = (square) => square.id.split("-").slice(1).map(Number);
    this.element.addEventListener("click", ({ target }) => {
      if (target.role === "gridcell") this.choose(...placeOf(target));
    });
    this.element.addEventListener("mouseover", ({ target }) => {
      if (target.role === "gridcell") target.title = this.describe(...placeOf(target));
    });
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    byId("kind").addEventListener("change", () => this.refilter());
    byId("search").addEventListener("input", () => this.refilter());
    byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && this.element.focus());
  }

  show(cell) {
    this.at = null;
    this.take(cell);
    const named = (id, shown) => present([shown, this.names.get(id)]).join(" ");
    const titles = withoutPrefix(cell.problems).map((shown, row) => named(cell.problems[row], shown));
    const longest = (lists) => lists.reduce((most, { length }) => Math.max(most, length), 1);
    const nameWidth = Math.min(usualLength(titles), 22) * 6.7 + 8;
    this.element.style.setProperty("--name", `${nameWidth}px`);
    this.element.style.columnWidth = `${nameWidth + longest(cell.rows) * SQUARE}px`;
    // Rows out of sight are then neither laid out nor painted.
    this.element.classList.toggle("large", this.total > MANY_RUNS);
    const lines = Math.ceil((longest(cell.rows) * SQUARE) / (this.element.clientWidth - nameWidth));
    this.element.style.setProperty("--row", `${lines * SQUARE}px`);
    this.rows = cell.rows.map((marks, row) => h("div", { role: "row" },
      h("span", { role: "rowheader", title: named(cell.problems[row], cell.problems[row]) }, titles[row]),
      h("div", { role: "none" }, marks.map((mark, sample) =>
        h("i", { role: "gridcell", id: `run-${row}-${sample}`, class: cell.marks[mark][0] })))));
    fill(this.element, this.rows);
    this.filter();
  }

  // Newer results of the same runs. The squares stay, with the chosen one and the scrolling.
  update(cell) {
    this.take(cell);
    this.rows.forEach((element, row) => {
      let square = element.lastChild.firstChild;
      for (let sample = 0; square; sample++, square = square.nextSibling) {
        const [fate] = this.markOf(row, sample);
        if (!square.classList.contains(fate)) square.className = fate;
      }
    });
    this.filter();
  }

  take(cell) {
    Object.assign(this, { cell, fates: cell.fates, names: new Map(data.names[cell.names]) });
    this.sizes = cell.marks.map(() => 0);
    for (const row of cell.rows) for (const mark of row) this.sizes[mark]++;
    this.total = this.sizes.reduce((sum, size) => sum + size, 0);
    this.showFilters();
  }

  showFilters() {
    const [fates, kinds] = [new Map(), new Map()];
    this.cell.marks.forEach(([fate, itsKinds], mark) => {
      fates.set(fate, (fates.get(fate) ?? 0) + this.sizes[mark]);
      for (const kind of itsKinds) kinds.set(kind, (kinds.get(kind) ?? 0) + this.sizes[mark]);
    });
    if (!fates.has(this.fate)) this.fate = "";
    const choices = Object.keys(this.fates).filter((fate) => fates.has(fate)).map((fate) => [
      fate, h("i", { class: fate }), this.fates[fate], " ", h("b", {}, count(fates.get(fate))),
    ]);
    toggles(byId("fates"), choices, (fate) => {
      this.fate = fate === this.fate ? "" : fate;
      this.refilter();
    });
    const before = byId("kind").value;
    fill(byId("kind"), h("option", { value: "" }, "any or none"),
      [...kinds].sort((a, b) => b[1] - a[1]).map(([kind, runs]) =>
        h("option", { value: kind }, `${kind} (${count(runs)})`)));
    byId("kind").value = kinds.has(before) ? before : "";
  }

  filter() {
    const { cell } = this;
    const kind = byId("kind").value;
    const words = byId("search").value;
    press(byId("fates"), this.fate);
    this.wanted = cell.marks.map(([fate, kinds]) =>
      (!this.fate || fate === this.fate) && (!kind || kinds.includes(kind)));
    let runs = 0;
    this.rows.forEach((element, row) => {
      const named = isFound(cell.problems[row], this.names, words);
      const matching = named ? cell.rows[row].filter((mark) => this.wanted[mark]).length : 0;
      runs += matching;
      element.hidden = !matching;
      let square = matching && element.lastChild.firstChild;
      for (let sample = 0; square; sample++, square = square.nextSibling) {
        square.classList.toggle("off", !this.matches(row, sample));
      }
    });
    const some = runs < this.total ? `${count(runs)} of ` : "";
    fill(byId("count"), some, counted(this.total, "run"));
  }

  refilter() {
    this.filter();
    if (this.at && this.matches(...this.at)) return;
    const first = this.find(0, -1, 1);
    if (first) this.reveal(...first);
  }

  markOf = (row, sample) => this.cell.marks[this.cell.rows[row]?.[sample]];
  matches = (row, sample) => !this.rows[row].hidden && Boolean(this.wanted[this.cell.rows[row][sample]]);

  describe(row, sample) {
    const [fate, kinds] = this.markOf(row, sample);
    const errors = kinds.length ? ` (${kinds.join(", ")})` : "";
    return `${this.cell.problems[row]}, sample ${sample}: ${this.fates[fate]}${errors}`;
  }

  // The next matching run in reading order, forwards or backwards.
  find(row, sample, step, also = () => true) {
    const { rows } = this.cell;
    for (sample += step; rows[row]; row += step, sample = step > 0 ? 0 : rows[row]?.length - 1) {
      for (; sample >= 0 && sample < rows[row].length; sample += step) {
        if (this.matches(row, sample) && also(row, sample)) return [row, sample];
      }
    }
    return null;
  }

  // The matching run nearest to this column, up to `distance` visible rows away.
  vertical(row, sample, distance) {
    const step = Math.sign(distance);
    let target = row;
    for (let next = row + step; distance && this.rows[next]; next += step) {
      if (!this.rows[next].hidden) [target, distance] = [next, distance - step];
    }
    const samples = [...this.cell.rows[target].keys()].filter((each) => this.matches(target, each));
    samples.sort((a, b) => Math.abs(a - sample) - Math.abs(b - sample));
    return samples.length ? [target, samples[0]] : null;
  }

  onKey(event) {
    if (!this.at || event.altKey || event.metaKey) return;
    const [row, sample] = this.at;
    const [top, bottom] = event.ctrlKey ? [0, this.rows.length - 1] : [row, row];
    const move = {
      ArrowRight: () => this.find(row, sample, 1),
      ArrowLeft: () => this.find(row, sample, -1),
      ArrowDown: () => this.vertical(row, sample, 1),
      ArrowUp: () => this.vertical(row, sample, -1),
      PageDown: () => this.vertical(row, sample, 10),
      PageUp: () => this.vertical(row, sample, -10),
      Home: () => this.find(top, -1, 1),
      End: () => this.find(bottom, this.cell.rows[bottom].length, -1),
      Enter: () => byId("trace").focus(),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    const next = move();
    if (next) this.choose(...next).scrollIntoView({ block: "nearest" });
  }

  // Scrolls the rows alone: scrollIntoView would move the page too.
  reveal(row, sample) {
    const holder = this.element.parentElement;
    const { top } = this.choose(row, sample).getBoundingClientRect();
    holder.scrollTop += top - holder.getBoundingClientRect().top - holder.clientHeight / 2;
  }

  choose(row, sample) {
    if (this.at) byId(`run-${this.at.join("-")}`).removeAttribute("aria-selected");
    this.at = [row, sample];
    const square = byId(`run-${row}-${sample}`);
    filled(square, { "aria-selected": true, "aria-label": this.describe(row, sample) }, []);
    this.element.setAttribute("aria-activedescendant", square.id);
    this.onChoose(row, sample);
    return square;
  }
}
