// The parts that the reader opened or closed stay so from run to run.
const opened = new Map();

function part(name, title, open, body) {
  const details = h("details", { class: name.split(" ")[0] },
    h("summary", { click: () => opened.set(name, !details.open) }, title), body);
  details.open = opened.get(name) ?? open;
  return details;
}

function diffView(before, after) {
  const lines = diffLines(before, after);
  if (lines.every(([sign]) => sign === " ")) return h("p", { class: "quiet" }, "The code is the same.");
  const tags = { " ": "span", "-": "del", "+": "ins" };
  return h("pre", {}, lines.map(([sign, text]) => h(tags[sign], {}, `${sign} ${text}\n`)));
}

function checkView([title, passed, result, reason]) {
  return h("div", { class: `check ${passed ? "better" : "worse"}` },
    h("p", {}, h("b", {}, passed ? "✓ " : "✗ ", title), " ", result),
    reason && h("pre", {}, reason));
}

function attemptView(run, attempt, index, repairs) {
  const number = index + 1;
  const steps = run.path.filter((step) => step[1] === number);
  const later = index ? " later" : "";
  const text = (body) => h("pre", {}, body || "(empty)");
  const isAnswer = run.attempts.length > 1 && number === run.chosen;
  return h("article", {},
    h("div", { class: "title" },
      repairs && h("h3", {}, `Attempt ${number}`, isAnswer && h("span", { class: "tag" }, "the answer")),
      h("p", { class: "quiet" }, attempt.facts)),
    steps.length > 0 && h("ol", { class: "path", "aria-label": "Nodes visited" },
      steps.map(([node, , facts]) => h("li", {}, h("b", {}, node), " ", facts))),
    !repairs && attempt.checks.map(checkView),
    attempt.prompt && part(`prompt${later}`, "Prompt", false, text(attempt.prompt)),
    attempt.thinking &&
      part(`thinking${later}`, `Thinking · ${attempt.thinking[0]}`, false, text(attempt.thinking[1])),
    part(`reply${later}`, "Reply", !index, text(attempt.reply)),
    attempt.code !== attempt.reply && part(`code${later}`, "Code graded", false, text(attempt.code)),
    index > 0 &&
      part("diff", `Diff to attempt ${index}`, true, diffView(run.attempts[index - 1].code, attempt.code)),
    repairs && attempt.checks.map(checkView));
}

// A run's trace, or why there is none. `loadRun` gives null for one that the page left out.
async function traceView(place, row, sample) {
  const { marks, rows, failures, repairs, stopped } = data.cells[place];
  const warning = (text) => h("p", { class: "warning" }, text);
  if (!isFinished(marks[rows[row][sample]][0])) {
    return warning(failures[`${row}-${sample}`] ?? (stopped ? "The cell was stopped before this run." : "This run has no result yet."));
  }
  const runView = (run) => [
    run.ending && h("p", { class: "quiet" }, run.ending),
    run.attempts.map((attempt, index) => attemptView(run, attempt, index, repairs)),
  ];
  const { file } = data.sweeps[data.cells[place].sweep];
  return loadRun(place, row, sample).then(
    (run) => (run ? runView(run) : warning(`This page had no room for this trace. The page of ${file} alone has it, and so has evalmill show.`)),
    ({ message }) => warning(`This trace cannot be read. ${message}`));
}
