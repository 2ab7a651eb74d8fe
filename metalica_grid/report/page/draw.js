"use strict";
// Small builders. Users' names only ever become text nodes, never markup.

const data = JSON.parse(document.getElementById("data").textContent);
const LEVEL = 0.1;

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const canvas = (width, height, title, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": title }, ...children);
const text = (x, y, words, attributes = {}) =>
  svg("text", { x, y, "text-anchor": "middle", "dominant-baseline": "middle", ...attributes }, words);

const label = (variable) => data.labels[variable];
const cut = (words, most) => (words.length > most ? `${words.slice(0, most - 1)}…` : words);
const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const fixed = (value) => (value == null ? "–" : value.toFixed(2));
const signColour = (value) => data.colours[!value ? "plain" : value > 0 ? "positive" : "negative"];

function brief(value) {
  if (value == null) return "–";
  const tiny = value !== 0 && Math.abs(value) < 0.001;
  return tiny ? value.toExponential(1) : String(Number(value.toPrecision(2)));
}

function wrap(words, width, most) {
  const lines = words.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S.{0,${width - 1}}`, "gs")) ?? [];
  return lines.length > most ? [...lines.slice(0, most - 1), cut(lines.slice(most - 1).join(" "), width)] : lines;
}

function marker(layer, x, y, size) {
  const [corners, turn] = { circle: [24, 0], diamond: [4, 0], square: [4, 0.5], triangle: [3, 0], hexagon: [6, 0] }[
    data.shapes[layer]
  ];
  const reach = corners < 6 ? 1.25 * size : size;
  const points = Array.from({ length: corners }, (_, corner) => {
    const angle = (2 * Math.PI * (corner + turn)) / corners;
    return `${x + reach * Math.sin(angle)},${y - reach * Math.cos(angle)}`;
  });
  return svg("polygon", { points: points.join(" "), fill: "#39454f" });
}

// A curve through the pull of `via`, which stops `gap` short of its end.
function arrow([x0, y0], [vx, vy], [x1, y1], { colour, width = 2, opacity = 1, dashed = false, gap = 0 }) {
  const length = Math.hypot(x1 - vx, y1 - vy) || 1;
  const [dx, dy, head] = [(x1 - vx) / length, (y1 - vy) / length, 6 + 1.3 * width];
  const at = (back, side = 0) => `${x1 - dx * back - dy * side},${y1 - dy * back + dx * side}`;
  return svg(
    "g",
    { opacity },
    svg("path", {
      d: `M${x0},${y0} Q${vx},${vy} ${at(gap + head)}`,
      fill: "none",
      stroke: colour,
      "stroke-width": width,
      "stroke-dasharray": dashed ? "7 5" : null,
    }),
    svg("polygon", { points: `${at(gap)} ${at(gap + head, head / 2.4)} ${at(gap + head, -head / 2.4)}`, fill: colour }),
  );
}

function scale(values, from, to) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const span = values.reduce((a, b) => Math.max(a, b), -Infinity) - low || 1;
  const place = (value) => from + ((value - low) / span) * (to - from);
  const rough = 10 ** Math.floor(Math.log10(span / 3));
  const step = rough * ([1, 2, 5].find((times) => span / (times * rough) <= 7) ?? 10);
  const first = Math.ceil(low / step);
  const count = Math.floor((low + span) / step) - first + 1;
  place.ticks = Array.from({ length: count }, (_, k) => Number(((first + k) * step).toPrecision(10)));
  return place;
}

function axes(x, y, [left, top, right, bottom], xTitle, yTitle) {
  const grid = (ends) => svg("line", { ...ends, stroke: "#e3e7eb" });
  return [
    x.ticks.flatMap((tick) => [grid({ x1: x(tick), x2: x(tick), y1: top, y2: bottom }), text(x(tick), bottom + 12, tick)]),
    (y?.ticks ?? []).flatMap((tick) => [
      grid({ x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      text(left - 5, y(tick), tick, { "text-anchor": "end" }),
    ]),
    text((left + right) / 2, bottom + 31, xTitle),
    yTitle && text(0, 0, yTitle, { transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)` }),
  ].flat();
}

function chooser(title, options, onchange) {
  const select = html("select", { onchange });
  select.offer = (offered) => {
    const before = select.value;
    select.replaceChildren(...offered.map(([value, words]) => html("option", { value }, words)));
    if (offered.some(([value]) => String(value) === before)) select.value = before;
  };
  select.offer(options);
  select.labelled = html("label", {}, title, select);
  return select;
}

// A setting's edges in one subset, by flat position. Undefined if that experiment failed.
function edgesOf(setting, subset) {
  const network = data.networks[setting.networks[subset]];
  if (network && !network.edges) {
    const size = data.names.length;
    let at = 0;
    network.edges = new Map(
      network.gaps.map((gap, k) => {
        at += gap;
        const ends = { lag: Math.floor(at / size ** 2), source: Math.floor(at / size) % size, target: at % size };
        return [at, { ...ends, support: network.support[k] / 1000, weight: network.weight[k] }];
      }),
    );
  }
  return network?.edges;
}

// The better supported of an edge's two lags.
function edgeIn(edges, source, target) {
  const size = data.names.length;
  const [now, lagged] = [0, 1].map((lag) => edges?.get((lag * size + source) * size + target));
  return now && !(lagged?.support > now.support) ? now : lagged;
}
