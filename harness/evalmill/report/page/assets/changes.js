// What each model solves of one benchmark, and what it gains and loses against another.

const PREVIOUS = "";
const isRight = (fate) => ["passed", "repaired", "selected"].includes(fate);

class Results {
  constructor(entries, columns) {
    const models = entries.map((entry) => ({ ...entry, ...columns.map((column) => entry.scores[column]).find(Boolean) }))
      .filter((model) => "cell" in model);
    // Those without a step come first, as what a run starts from or has to beat.
    if (models.some(({ step }) => step !== null)) models.sort((a, b) => (a.line ?? -1) - (b.line ?? -1) || a.step - b.step);
    const cells = models.map(({ cell }) => data.cells[cell]);
    this.problems = [...new Set(cells.flatMap(({ problems }) => problems))];
    this.names = new Map([...new Set(cells.map(({ names }) => names))].flatMap((place) => data.names[place]));
    const places = new Map(this.problems.map((id, place) => [id, place]));
    this.models = models.map((entry, index) => {
      const cell = cells[index];
      const [right, done] = [0, 0].map(() => new Uint32Array(places.size));
      const aside = new Set(cell.uncounted);
      cell.problems.forEach((id, row) => {
        for (const mark of aside.has(id) ? [] : cell.rows[row]) {
          right[places.get(id)] += isRight(cell.marks[mark][0]);
          done[places.get(id)] += isFinished(cell.marks[mark][0]);
        }
      });
      const follows = entry.step !== null && models[index - 1]?.line === entry.line;
      return { ...entry, index, right, done, previous: follows ? index - 1 : null };
    });
    this.hasSteps = this.models.some(({ previous }) => previous !== null);
    this.ranked = entries.map(({ label }) => this.named(label)).filter(Boolean);
  }

  named = (wanted) => this.models.find(({ label }) => label === wanted);

  // A change is in the share of a problem's samples that pass, where both models have some.
  compare(against) {
    const chosen = against === PREVIOUS ? null : this.named(against);
    for (const model of this.models) {
      const other = chosen ?? this.models[model.previous];
      model.reference = other === model ? undefined : other;
      model.changes = new Float64Array(this.problems.length);
      Object.assign(model, { gained: 0, lost: 0, shared: 0 });
      for (let problem = 0; model.reference && problem < this.problems.length; problem++) {
        if (!model.done[problem] || !other.done[problem]) continue;
        const change = model.right[problem] / model.done[problem] - other.right[problem] / other.done[problem];
        model.changes[problem] = change;
        model.shared++;
        model.gained += change > 0;
        model.lost += change < 0;
      }
    }
  }

  // The largest changes of `focus` first, then what changed in any model, then the rest.
  ordered(focus, only, words) {
    const wanted = { gained: (change) => change > 0, lost: (change) => change < 0 }[only] ?? (() => true);
    const size = this.problems.map((_, problem) =>
      Math.round(Math.abs(focus.changes[problem]) * 1e6) * 2 + this.models.some(({ changes }) => changes[problem]));
    return [...this.problems.keys()]
      .filter((problem) => wanted(focus.changes[problem]) && isFound(this.problems[problem], this.names, words))
      .sort((a, b) => size[b] - size[a] || a - b);
  }
}
