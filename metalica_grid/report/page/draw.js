// The parts of figures. Each figure is one SVG that holds its own styles and legend, and so can be saved.

const [FONT, INK, FAINT] = ["Arial, Helvetica, sans-serif", "#1c2630", "#c9d0d6"];
const [LINE, PAPER_WIDTH, NARROW] = [15, 690, 600];
const ruler = Object.assign(html("canvas").getContext("2d"), { font: `12px ${FONT}` });
const widthOf = (words) => ruler.measureText(words).width;
const signColour = (value) => data.colours[!value ? "plain" : value > 0 ? "positive" : "negative"];
const claimColour = (link) => signColour(isGraded(link) && link.claim_effect);

let printing = false;
const room = () => (printing ? PAPER_WIDTH : Math.max(Math.min(document.documentElement.clientWidth - 64, 1000), 280));

function wrap(words, width) {
  const most = Math.max(Math.floor((words.length * width) / widthOf(words)) - 2, 8);
  return widthOf(words) <= width ? [words] : (words.match(new RegExp(`\\S.{0,${most}}(\\s+|$)|\\S.{0,${most}}`, "gsu")) ?? []);
}

// One line or several, about y. `rise` is 0 to hang them from y, and 1 to stand them on it.
function text(x, y, lines, { anchor = "middle", rise = 0.5, ...attributes } = {}) {
  const all = [lines].flat();
  const spans = all.map((line, at) => svg("tspan", { x, y: y + 4 + LINE * (at - rise * (all.length - 1)) }, line));
  return svg("text", { "text-anchor": anchor, ...attributes }, spans);
}

// It is cut to what it holds, so that no label can fall outside.
function picture(title, ...children) {
  const node = svg("svg", { role: "img", "aria-label": title, "font-family": FONT, "font-size": 12, fill: INK }, children);
  if (node.querySelector("[tabindex]")) node.setAttribute("role", "group");
  const box = document.body.appendChild(node).getBBox();
  const [x, y, width, height] = [box.x - 6, box.y - 6, box.width + 12, box.height + 12].map(Math.round);
  node.remove();
  node.prepend(svg("rect", { x, y, width, height, fill: "#fff" }));
  // Rather than shrink past reading, a wide one scrolls.
  return fill(node, { viewBox: `${x} ${y} ${width} ${height}`, width, height, style: `min-width: ${0.8 * width}px` }, []);
}

// `draw` is given the width that there is room for.
function figure(name, draw, ...caption) {
  const holder = html("div", { class: "scroll" });
  const saves = [
    ["SVG", saveSvg],
    ["PNG", savePng],
  ].map(([kind, save]) => button(`Save as ${kind}`, () => save(name, holder.firstChild)));
  const node = html(
    "figure",
    { class: "follows" },
    holder,
    html("figcaption", {}, caption, html("div", { class: "controls save" }, saves)),
  );
  node.redraw = () => refill(holder, draw(room()));
  node.redraw();
  return node;
}

const heading = (x, y, words, width) => text(x, y, wrap(words, width), { anchor: "start", rise: 1, "font-weight": 700 });

function marker(shape, x, y, size, filled = true) {
  const [corners, turn] = { circle: [0, 0], diamond: [4, 0], square: [4, 0.5], triangle: [3, 0], hexagon: [6, 0] }[shape];
  const [reach, paint] = [corners < 6 ? 1.25 * size : size, filled ? {} : { fill: "none", stroke: INK }];
  const points = Array.from({ length: corners }, (_, corner) => {
    const angle = (2 * Math.PI * (corner + turn)) / corners;
    return `${x + reach * Math.sin(angle)},${y - reach * Math.cos(angle)}`;
  });
  return corners ? svg("polygon", { points: points.join(" "), ...paint }) : svg("circle", { cx: x, cy: y, r: size, ...paint });
}

// A curve through the pull of `via`, which stops `gap` short of its end.
function arrow([x0, y0], [vx, vy], [x1, y1], { colour, width = 2, opacity = 1, dashes = [], gap = 0 }) {
  const length = Math.hypot(x1 - vx, y1 - vy) || 1;
  const [dx, dy, head] = [(x1 - vx) / length, (y1 - vy) / length, 6 + 1.3 * width];
  const at = (back, side = 0) => `${x1 - dx * back - dy * side},${y1 - dy * back + dx * side}`;
  const line = { fill: "none", stroke: colour, "stroke-width": width, "stroke-dasharray": dashes.join(" ") || null };
  return svg(
    "g",
    { opacity },
    svg("path", { d: `M${x0},${y0} Q${vx},${vy} ${at(gap + head)}`, ...line }),
    svg("polygon", { points: `${at(gap)} ${at(gap + head, head / 2.4)} ${at(gap + head, -head / 2.4)}`, fill: colour }),
  );
}

const moved = (x, y, ...children) => svg("g", { transform: `translate(${x} ${y})` }, children);
const polyline = (points, stroke, attributes) =>
  svg("polyline", { points: points.join(" "), fill: "none", stroke, "stroke-width": 1.5, ...attributes });

// Each entry is a sign about (0, 0), or none, and its words.
function legend(entries, left, top, width) {
  let [x, y] = [0, 0];
  return entries.map(([sign, words]) => {
    const size = (sign ? 28 : 0) + widthOf(words);
    if (x && x + size > width) [x, y] = [0, y + 20];
    const entry = moved(left + x, top + y, sign && moved(11, 0, sign), text(sign ? 28 : 0, 0, words, { anchor: "start" }));
    x += size + 16;
    return entry;
  });
}
const swatch = (fill, attributes) => svg("rect", { x: -11, y: -7, width: 22, height: 14, fill, ...attributes });

function scale(values, from, to) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const span = values.reduce((a, b) => Math.max(a, b), -Infinity) - low || 1;
  const place = (value) => Math.round(10 * (from + ((value - low) / span) * (to - from))) / 10;
  const [rough, most] = [10 ** Math.floor(Math.log10(span / 3)), Math.abs(to - from) < 150 ? 4 : 7];
  const step = rough * ([1, 2, 5].find((times) => span / (times * rough) <= most) ?? 10);
  const first = Math.ceil(low / step);
  const count = Math.floor((low + span) / step) - first + 1;
  place.ticks = Array.from({ length: count }, (_, k) => Number(((first + k) * step).toPrecision(10)));
  return place;
}

function axes(x, y, [left, top, right, bottom], xTitle, yTitle) {
  const grid = (ends) => svg("line", { ...ends, stroke: "#e3e7eb" });
  const ticks = y?.ticks ?? [];
  const beside = left - 20 - Math.max(0, ...ticks.map((tick) => widthOf(String(tick))));
  return [
    x.ticks.map((tick) => [grid({ x1: x(tick), x2: x(tick), y1: top, y2: bottom }), text(x(tick), bottom + 12, tick)]),
    ticks.map((tick) => [grid({ x1: left, x2: right, y1: y(tick), y2: y(tick) }), text(left - 5, y(tick), tick, { anchor: "end" })]),
    xTitle && text((left + right) / 2, bottom + 31, wrap(xTitle, right - left), { rise: 0 }),
    yTitle && text(0, 0, wrap(yTitle, bottom - top + 20), { rise: 1, transform: `translate(${beside} ${(top + bottom) / 2}) rotate(-90)` }),
  ];
}
