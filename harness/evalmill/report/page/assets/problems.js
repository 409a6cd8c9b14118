// The overview's matrix with its controls, and the answers beside it.
class Problems {
  constructor(onMove) {
    Object.assign(this, { onMove, choices: {} });
    this.answers = ["answer-a", "answer-b"].map((id) => new Answer(id, onMove));
    this.matrix = new Matrix((...chosen) => this.open(...chosen), ({ label }) => this.change({ model: label }));
    byId("model").addEventListener("change", ({ target }) => this.change({ model: target.value }));
    byId("against").addEventListener("change", ({ target }) => this.change({ against: target.value }));
    byId("find").addEventListener("input", () => this.change({}));
    byId("find").addEventListener("keydown", ({ key }) => key === "Enter" && this.matrix.element.focus());
  }

  // All that a link needs in order to show the same.
  get place() {
    const [a, b] = this.answers;
    if (!a.model) return {};
    return { ...this.choices, problem: a.problem, a: a.model.label, "a-sample": a.sample, b: b.model.label, "b-sample": b.sample };
  }

  change(choices) {
    const { problem } = this.place;
    this.show({ ...this.choices, ...choices });
    if (!this.matrix.order.length) this.open(problem, this.matrix.focus);
    this.onMove();
  }

  // What `place` lacks, or names wrongly, gets its default. `still` leaves the scrolling alone.
  show(place, { still = false } = {}) {
    const { matrices, entries } = data.overview;
    byId("problems").hidden = !matrices.length;
    if (!matrices.length) return;
    const { title: benchmark, columns, caution } = matrices.find(({ title }) => title === place.benchmark) ?? matrices[0];
    if (this.of?.data !== data || this.of.benchmark !== benchmark) {
      this.of = { data, benchmark };
      this.results = new Results(entries, columns);
    }
    const { results, matrix } = this;
    const against = results.named(place.against)?.label ?? (results.hasSteps ? PREVIOUS : results.ranked[0].label);
    results.compare(against);
    const focus = [results.named(place.model), ...results.ranked].find((model) => model?.reference);
    const only = ["gained", "lost"].includes(place.only) ? place.only : "";
    this.choices = { benchmark, model: focus.label, against, only };
    byId("problems").classList.toggle("few", results.models.length <= FEW_MODELS);
    this.showControls(matrices.map(({ title }) => title), focus, caution);
    const order = results.ordered(focus, only, byId("find").value);
    fill(byId("found"), order.length < results.problems.length && `${count(order.length)} of `, counted(results.problems.length, "problem"));

    const linked = results.problems.indexOf(place.problem);
    const problem = linked >= 0 ? linked : order[0] ?? 0;
    const [a, b] = [results.named(place.a), results.named(place.b)];
    matrix.at = [problem, still && matrix.at?.[1] < results.models.length ? matrix.at[1] : (b ?? focus).index];
    matrix.show(results, order, focus);
    if (!still) matrix.reveal();
    const sample = (name) => (/^\d+$/.test(place[name]) ? Number(place[name]) : null);
    this.showAnswers(results.problems[problem], a && b ? [a, b] : this.pairFor(focus), [sample("a-sample"), sample("b-sample")]);
  }

  showControls(benchmarks, focus, caution) {
    const { models, hasSteps } = this.results;
    const { benchmark, against, only } = this.choices;
    const named = (some) => some.map(({ label }) => [label, label]);
    toggles(byId("benchmarks"), benchmarks.map((each) => [each, each]), (each) => this.change({ benchmark: each }));
    press(byId("benchmarks"), benchmark);
    options(byId("model"), named(models.filter(({ reference }) => reference)), focus.label);
    options(byId("against"), [...(hasSteps ? [[PREVIOUS, "the step before"]] : []), ...named(models)], against);
    toggles(byId("changes"), [["gained", "▲", "better"], ["lost", "▼", "worse"]].map(([change, sign, tone]) =>
      [change, h("span", { class: tone }, sign), ` ${change} `, h("b", {}, count(focus[change]))]),
    (change) => this.change({ only: change === only ? "" : change }));
    press(byId("changes"), only);
    fill(byId("shared"), `of the ${counted(focus.shared, "problem")} that both have results for`);
    const cautions = present([caution, [focus.reference, focus].map(({ label, apart }) => apart && `${label}: ${apart}`)]);
    fill(byId("apart"), cautions.map((text) => block({ text, tone: "warning" })));
  }

  pairFor(model) {
    const { models } = this.results;
    const after = [this.matrix.focus, ...models].find(({ reference }) => reference === model);
    return model.reference ? [model.reference, model] : [model, after ?? this.matrix.focus];
  }

  open(problem, model, keepModels = false) {
    this.showAnswers(problem, keepModels ? this.answers.map((answer) => answer.model) : this.pairFor(model));
    this.onMove();
  }

  // Where one model does better, its right answer stands beside the other's wrong one.
  showAnswers(problem, models, samples = []) {
    const { problems, names } = this.results;
    const place = problems.indexOf(problem);
    const shares = models.map(({ right, done }) => right[place] / done[place]);
    fill(byId("answers-title"), problem, names.has(problem) && [" ", h("code", {}, names.get(problem))]);
    this.answers.forEach((answer, side) =>
      answer.show(this.results, problem, models[side], { sample: samples[side], right: !(shares[side] < shares[1 - side]) }));
  }
}
