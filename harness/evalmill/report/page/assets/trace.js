const FEW_CALLS = 4;
const SHORT_REPLY = 800;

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

const textView = (body) => h("pre", {}, body || "(empty)");

function pathView(steps) {
  return steps.length > 0 && h("ol", { class: "path", "aria-label": "Nodes visited" },
    steps.map(([node, , facts]) => h("li", {}, h("b", {}, node), " ", facts)));
}

// What a model was asked and what it said. `kind` has the parts that open and close together.
function exchangeView({ prompt, turns, thinking, reply }, kind, showsReply) {
  return [
    prompt && part(`prompt${kind}`, "Prompt", false, textView(prompt)),
    turns && part(`prompt${kind}`, `Prompt · ${counted(turns.length, "turn")}`, false,
      turns.map(([role, text]) => h("div", { class: "turn" }, h("p", { class: "quiet" }, role), textView(text)))),
    thinking && part(`thinking${kind}`, `Thinking · ${thinking[0]}`, false, textView(thinking[1])),
    part(`reply${kind}`, "Reply", showsReply, textView(reply)),
  ];
}

function callsView(calls = []) {
  return calls.map((call) => {
    const isShort = calls.length <= FEW_CALLS && call.reply.length <= SHORT_REPLY;
    return h("div", { class: "call" },
      h("div", { class: "title" }, h("p", {}, h("b", {}, "Call: "), call.title), h("p", { class: "quiet" }, call.facts)),
      exchangeView(call, isShort ? " short call" : " call", isShort));
  });
}

function attemptView(run, index) {
  const [attempt, number] = [run.attempts[index], index + 1];
  const previous = run.attempts[index - 1]?.candidate === attempt.candidate && run.attempts[index - 1];
  const later = previous ? " later" : "";
  const isAnswer = run.attempts.length > 1 && number === run.chosen;
  const hasRivals = run.attempts.some((each) => each !== attempt && each.candidate === attempt.candidate);
  return h("article", {},
    h("div", { class: "title" },
      !run.alone && h("h3", {}, `Attempt ${number}`, isAnswer
        ? h("span", { class: "tag" }, "the answer")
        : attempt.ranked && hasRivals && h("span", { class: "tag lost" }, "the candidate's answer")),
      h("p", { class: "quiet" }, attempt.facts)),
    pathView(run.path.filter(([node, its]) => its === number && !["Prepare", "Select"].includes(node))),
    run.alone && attempt.checks.map(checkView),
    callsView(attempt.before),
    exchangeView(attempt, later, !previous),
    attempt.code !== attempt.reply && part(`code${later}`, "Code graded", false, textView(attempt.code)),
    previous && part("diff", `Diff to attempt ${index}`, true, diffView(previous.code, attempt.code)),
    !run.alone && attempt.checks.map(checkView),
    callsView(attempt.after));
}

// What was done for all the candidates, in the node of that name.
function phaseView(run, node, title, calls) {
  const steps = run.path.filter(([its]) => its === node);
  return (calls || steps.length > 0) &&
    h("div", { class: "phase" }, h("h3", {}, title), pathView(steps), callsView(calls));
}

// One candidate at a time, so that a hundred take no longer to draw than two.
function candidatesView(run) {
  const winner = run.attempts[run.chosen - 1].candidate;
  const [list, body] = [h("div", { class: "candidates", role: "group", "aria-label": "Candidate" }), h("div")];
  const show = (wanted) => {
    const [number, standing, right, outcome] = run.candidates.find(([each]) => each === wanted);
    press(list, number);
    fill(body,
      h("p", { class: "candidate" }, h("b", {}, `Candidate ${number}`),
        ` ${number === winner ? "was chosen" : "lost"}, with standing ${standing}. `,
        h("span", { class: right ? "better" : "worse" }, right ? "✓ " : "✗ ", outcome)),
      run.attempts.map(({ candidate }, index) => candidate === number && attemptView(run, index)));
  };
  toggles(list, run.candidates.map(([number, standing, right, outcome]) => [
    number, h("i", { class: right ? "passed" : "wrong", role: "img", "aria-label": outcome, title: outcome }),
    h("b", {}, number), h("span", { class: "quiet" }, `: ${standing}`),
    number === winner && h("span", { class: "tag" }, "chosen"),
  ]), show);
  show(winner);
  return h("div", { class: "phase" }, h("h3", {}, "Candidates and their standing, best first"), list, body);
}

function runView(run) {
  const selects = Boolean(run.candidates);
  return [
    present([run.ending, run.facts]).map((text) => h("p", { class: "quiet" }, text)),
    phaseView(run, "Prepare", `Before the ${selects ? "candidates" : "first attempt"}`, run.opening),
    selects ? candidatesView(run) : run.attempts.map((_, index) => attemptView(run, index)),
    phaseView(run, "Select", "Selection", run.closing),
  ];
}

// A run's trace, or why there is none. `loadRun` gives null for one that the page left out.
async function traceView(place, row, sample) {
  const { marks, rows, failures, stopped } = data.cells[place];
  const warning = (text) => h("p", { class: "warning" }, text);
  if (!isFinished(marks[rows[row][sample]][0])) {
    return warning(failures[`${row}-${sample}`] ?? (stopped ? "The cell was stopped before this run." : "This run has no result yet."));
  }
  const { file } = data.sweeps[data.cells[place].sweep];
  return loadRun(place, row, sample).then(
    (run) => (run ? runView(run) : warning(`This page had no room for this trace. The page of ${file} alone has it, and so has evalmill show.`)),
    ({ message }) => warning(`This trace cannot be read. ${message}`));
}
