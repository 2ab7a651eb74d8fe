// Small builders. Users' names only ever become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (node, ...children) => (node.replaceChildren(), fill(node, {}, children));
const help = (...words) => html("p", { class: "help" }, words);
const empty = (...words) => html("p", { class: "empty" }, words);
const button = (words, onclick) => html("button", { type: "button", onclick }, words);
// A part of a figure that the keyboard can reach too.
const pressable = (title, onclick, more = {}) => ({ class: "node", tabindex: 0, role: "link", "aria-label": title, onclick, ...more });
const separated = (items, between) => items.map((item, at) => [at > 0 && between, item]);
const variableLink = (variable) => html("a", { href: `#variable/${variable}` }, label(variable));

const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const fixed = (value) => (value == null ? "–" : value.toFixed(2));
const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const when = (lag) => ["same visit", "a step later"][lag];

function brief(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  return size === 0 || size === 1 || size >= 99.5 ? value.toFixed(0) : size < 0.001 ? value.toExponential(1) : value.toPrecision(2);
}

function chooser(title, options, onchange) {
  const select = html("select", { onchange, "aria-label": title });
  select.offer = (offered) => {
    const before = select.value;
    refill(
      select,
      offered.map(([value, words]) => html("option", { value }, words)),
    );
    if (offered.some(([value]) => String(value) === before)) select.value = before;
  };
  select.offer(options);
  select.labelled = html("label", {}, title, select);
  return select;
}
