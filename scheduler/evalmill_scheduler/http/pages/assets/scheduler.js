// Asking the scheduler. A link's token is in its fragment, which a browser sends nowhere. The page
// trades it for one that can only read, keeps that, and sends it in a header. There is no cookie.

// Relative, so that a proxy may serve the scheduler under a path of its own.
const ROOT = new URL(byId("sweeps") ? "." : "..", location.href);
const KEPT_AS = `evalmill token for ${ROOT.pathname}`;
const POLL_SECONDS = 2;
// The search for a sweep that is not there costs the scheduler most, and is least likely to end well.
const LOST_SECONDS = 60;
const PATIENCE_SECONDS = 60;
const access = { token: null, offered: null };
let askAgain = () => {};

// A `status` of 0 means that no answer came.
class Refusal extends Error {
  constructor(status, detail) {
    super(detail ?? "The scheduler does not answer.");
    this.status = detail ? status : 0;
  }
}

async function request(path, token) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signal = AbortSignal.timeout(PATIENCE_SECONDS * 1000);
  const response = await fetch(new URL(`v1/pages/${path}`, ROOT), { headers, signal }).catch(() => null);
  const content = await response?.json().catch(() => null);
  if (response?.ok && content) return content;
  throw new Refusal(response?.status, content?.detail);
}

const ask = (path) => request(path, access.token);

// A browser may refuse a page its storage. The token then lasts as long as the page.
function orNull(act) {
  try {
    return act();
  } catch {
    return null;
  }
}

function offer(token) {
  // No token has other characters, and no header may.
  access.offered = token.trim().replace(/[^ -~]/g, "?");
  access.token = null;
  askAgain();
}

function takeTokenFromLink() {
  const parts = location.hash.slice(1).split("&");
  const given = parts.find((part) => part.startsWith("token="))?.slice("token=".length);
  if (given === undefined) return;
  const rest = parts.filter((part) => !part.startsWith("token=")).join("&");
  history.replaceState(null, "", location.pathname + location.search + (rest && `#${rest}`));
  offer(orNull(() => decodeURIComponent(given)) ?? given);
}

async function enter() {
  const shown = access.offered ?? orNull(() => localStorage.getItem(KEPT_AS));
  const { token, shareable } = await request("token", shown);
  Object.assign(access, { token: token ?? "", offered: null });
  if (token) orNull(() => localStorage.setItem(KEPT_AS, token));
  byId("share").hidden = !shareable;
}

// Runs `change`, and scrolls so that what the reader sees stays where it is.
function keepingPlace(change) {
  const inSight = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > innerHeight / 2 && top < bottom;
  };
  const anchor = scrollY > 0 && [...document.querySelector("main").children].find(inSight);
  const before = anchor && anchor.getBoundingClientRect().top;
  const scrolled = () => [...document.querySelectorAll("#standings, .plot")];
  const tops = scrolled().map(({ scrollTop }) => scrollTop);
  change();
  scrolled().forEach((element, place) => { element.scrollTop = tops[place] ?? 0; });
  if (anchor && !anchor.hidden) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

function showTrouble(refusal, heardAt) {
  const unknown = refusal?.status === 401;
  if (unknown) {
    const tried = access.offered || access.token;
    byId("refusal").textContent = `${tried ? "That token is wrong, or no longer valid." : "This scheduler needs a token."} `
      + "Ask its operator for a link, or enter a token here.";
    access.token = null;
  }
  byId("entry").hidden = !unknown;
  byId("trouble").hidden = !refusal || unknown;
  const text = present([
    refusal?.message,
    heardAt && `What is shown is from ${heardAt.toLocaleTimeString()}.`,
    refusal?.status === 0 && "This page keeps trying.",
  ]).join(" ");
  if (refusal && byId("trouble").textContent !== text) fill(byId("trouble"), text);
}

// Calls `renew` again and again while the page is in sight. It may return the seconds to wait.
async function follow(renew) {
  for (let heardAt = null; ;) {
    const woken = new Promise((resolve) => { askAgain = resolve; });
    let [seconds, refusal] = [POLL_SECONDS, null];
    try {
      if (access.token === null) await enter();
      seconds = await renew() ?? seconds;
      heardAt = new Date();
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      refusal = error;
      if ([400, 404].includes(error.status)) seconds = LOST_SECONDS;
    }
    keepingPlace(() => showTrouble(refusal, heardAt));
    const timer = document.hidden ? null : setTimeout(askAgain, seconds * 1000);
    await woken;
    clearTimeout(timer);
  }
}

function timeText(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const stateView = ({ state }) => h("span", { class: `state ${state}` }, state);

function progressView({ runs, seconds_left: left, priority }) {
  return h("span", {},
    h("progress", { max: runs.total || 1, value: runs.done + runs.skipped, "aria-label": "Runs done" }),
    `${count(runs.done)} of ${count(runs.total)} done`,
    runs.skipped > 0 && h("span", { class: "quiet" }, ` · ${count(runs.skipped)} skipped`),
    runs.failed > 0 && h("span", { class: "worse" }, ` · ${count(runs.failed)} failed`),
    left > 0 && h("span", { class: "quiet" }, ` · about ${timeText(left)} left`),
    priority !== 0 && h("span", { class: "quiet" }, ` · priority ${priority}`));
}

// In a dialog, since the page itself may be saved and passed on.
function share() {
  const link = new URL(location.href);
  link.hash = present([`token=${encodeURIComponent(access.token)}`, location.hash.slice(1)]).join("&");
  prompt("Whoever has this link can read every sweep here, and change nothing.", link.href);
}

document.querySelector("header").after(byId("notices"));
document.querySelector("main").hidden = true;
byId("theme").before(h("button", { id: "share", type: "button", hidden: "", click: share }, "Share"));
byId("entry").addEventListener("submit", (event) => {
  event.preventDefault();
  offer(byId("token").value);
  byId("token").value = "";
});
// Ahead of the report, which rewrites the fragment.
addEventListener("hashchange", takeTokenFromLink, { capture: true });
addEventListener("visibilitychange", () => askAgain());
takeTokenFromLink();
