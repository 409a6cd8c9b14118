// Every string reaches the page as a text node or an attribute's value, never as markup.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const count = (number) => number.toLocaleString("en");

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

function h(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

// Buttons of which at most one is pressed. The focus stays with its choice.
function toggles(holder, choices, onChoose) {
  const focused = holder.querySelector(":focus")?.value;
  fill(holder, choices.map(([value, ...label]) =>
    h("button", { type: "button", value, click: () => onChoose(value) }, label)));
  [...holder.children].find(({ value }) => value === focused)?.focus({ preventScroll: true });
}

function press(holder, value) {
  for (const button of holder.children) {
    button.setAttribute("aria-pressed", button.value === String(value));
  }
}

// A paragraph or a table of the report's document.
function block({ text, tone, header, rows }) {
  if (!rows) return h("p", { class: tone }, text);
  const row = ({ tone, cells: [first, ...rest] }) =>
    h("tr", { class: tone }, h("th", { scope: "row" }, first), rest.map((cell) => h("td", {}, cell)));
  return h("div", { class: "card table" }, h("table", {},
    h("thead", {}, h("tr", {}, header.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, rows.map(row))));
}
