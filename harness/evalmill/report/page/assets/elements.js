// Every string reaches the page as a text node or an attribute's value, never as markup.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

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

// A name such as a model's has few spaces to break at.
const breakable = (text) => text.split(/(?<=[._/=])(?=\D)/).map((piece) => [piece, h("wbr")]);

function fill(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

// Buttons of which at most one is pressed. Each stays while its choice does, with the focus or a
// click that has begun.
function toggles(holder, choices, onChoose) {
  const before = new Map([...holder.children].map((button) => [button.value, button]));
  const buttons = choices.map(([value, ...label]) => {
    const button = before.get(String(value)) ?? h("button", { type: "button", value });
    const wanted = filled(button.cloneNode(), {}, label);
    if (!button.isEqualNode(wanted)) fill(button, [...wanted.childNodes]);
    return Object.assign(button, { onclick: () => onChoose(value) });
  });
  keepChildren(holder, buttons);
}

// Those that are in their place already are not touched.
function keepChildren(holder, children) {
  const kept = new Set(children);
  for (const child of [...holder.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, place) => {
    if (holder.children[place] !== child) holder.insertBefore(child, holder.children[place] ?? null);
  });
}

function press(holder, value) {
  for (const button of holder.children) {
    button.setAttribute("aria-pressed", button.value === String(value));
  }
}

// The list is made anew only when it differs, since that would close it.
function options(select, choices, value) {
  const listed = JSON.stringify(choices);
  if (select.listed !== listed) fill(select, choices.map(([value, text]) => h("option", { value }, text)));
  Object.assign(select, { listed, value });
}

// A heading, a paragraph or a table of the report's document.
function block({ text, level, tone, header, rows }) {
  if (level) return h("h2", {}, text);
  if (!rows) return h("p", { class: tone }, text);
  const row = ({ tone, cells: [first, ...rest] }) =>
    h("tr", { class: tone }, h("th", { scope: "row" }, first), rest.map((cell) => h("td", {}, cell)));
  return h("div", { class: "card table" }, h("table", {},
    h("thead", {}, h("tr", {}, header.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, rows.map(row))));
}
