// One of two models' answers to a problem, side by side. `onChange()` is told of the reader's choice.
class Answer {
  constructor(id, onChange) {
    const select = h("select", {
      "aria-label": "Model",
      change: () => {
        this.show(this.results, this.problem, this.results.named(select.value));
        onChange();
      },
    });
    const samples = h("div", { class: "samples", role: "group", "aria-label": "Sample" });
    Object.assign(this, { onChange, select, samples, verdict: h("p", { class: "verdict" }), body: h("div", { class: "run" }) });
    fill(byId(id), select, samples, this.verdict, this.body);
  }

  // Without a `sample`, the first that is `right` or is not, as asked, if there is one.
  async show(results, problem, model, { sample = null, right = true } = {}) {
    Object.assign(this, { results, problem, model });
    const cell = data.cells[model.cell];
    const row = cell.problems.indexOf(problem);
    const marks = (cell.rows[row] ?? []).map((mark) => cell.marks[mark]);
    const firsts = [([fate]) => isFinished(fate) && isRight(fate) === right, ([fate]) => isFinished(fate)];
    this.sample = marks[sample] ? sample : firsts.map((test) => marks.findIndex(test)).find((place) => place >= 0) ?? 0;
    options(this.select, results.models.map(({ label }) => [label, label]), model.label);
    toggles(this.samples, marks.map(([fate], place) => [place, h("i", { class: fate, title: cell.fates[fate] }), place]), (place) => {
      this.show(results, problem, model, { sample: place });
      this.onChange();
    });
    press(this.samples, this.sample);
    this.samples.hidden = marks.length < 2;
    const [fate, kinds] = marks[this.sample] ?? [];
    const link = `#${new URLSearchParams({ cell: model.cell + 1, problem, sample: this.sample })}`;
    fill(this.verdict, fate && [
      h("b", { class: isFinished(fate) ? (isRight(fate) ? "better" : "worse") : null },
        isFinished(fate) && (isRight(fate) ? "✓ " : "✗ "), cell.fates[fate]),
      h("a", { href: link }, "Open in its cell"),
    ]);
    const run = JSON.stringify([model.cell, problem, this.sample, fate, kinds]);
    if (run === this.run) return;
    this.run = run;
    const view = fate ? await traceView(model.cell, row, this.sample) : h("p", { class: "warning" }, "This model was not given this problem.");
    if (this.run === run) fill(this.body, view).scrollTop = 0;
  }
}
