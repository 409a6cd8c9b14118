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

function attemptView(run, attempt, index) {
  const number = index + 1;
  const steps = run.path.filter((step) => step[1] === number);
  const later = index ? " later" : "";
  const text = (body) => h("pre", {}, body || "(empty)");
  const isAnswer = run.attempts.length > 1 && number === run.chosen;
  return h("article", {},
    h("div", { class: "title" },
      h("h3", {}, `Attempt ${number}`, isAnswer && h("span", { class: "tag" }, "the answer")),
      h("p", { class: "quiet" }, attempt.facts)),
    steps.length > 0 && h("ol", { class: "path", "aria-label": "Nodes visited" },
      steps.map(([node, , facts]) => h("li", {}, h("b", {}, node), " ", facts))),
    attempt.prompt && part(`prompt${later}`, "Prompt", false, text(attempt.prompt)),
    attempt.thinking &&
      part(`thinking${later}`, `Thinking · ${attempt.thinking[0]}`, false, text(attempt.thinking[1])),
    part(`reply${later}`, "Reply", !index, text(attempt.reply)),
    attempt.code !== attempt.reply && part(`code${later}`, "Code graded", false, text(attempt.code)),
    index > 0 &&
      part("diff", `Diff to attempt ${index}`, true, diffView(run.attempts[index - 1].code, attempt.code)),
    attempt.checks.map(checkView));
}

function runView(run) {
  return [
    run.ending && h("p", { class: "quiet" }, run.ending),
    run.attempts.map((attempt, index) => attemptView(run, attempt, index)),
  ];
}
