// The study as a whole: its design, its species' effects on each other, and its forecasts.

const treatments = distinct(data.design?.arms.flatMap((arm) => arm.windows.map(([name]) => name)));
const shadeOf = (name) => SHADES.at(treatments.indexOf(name) % SHADES.length);

// Each arm's name stands above its line, so that a phone has room for both.
function designOf({ clock, arms, allArms }, width) {
  const right = Math.min(width - 20, 520);
  const x = scale(arms.flatMap((arm) => arm.times), 10, right - 10);
  let bottom = 0;
  const rows = arms.map(({ name, size, times, shares, windows: own }) => {
    const [lines, top] = [wrap(`${name}: ${size}`, right), bottom];
    const y = (bottom += LINE * lines.length + 23) - 13;
    const shade = ([what, start, end]) =>
      svg("rect", { class: "window", x: x(start) - 3, y: y - 9, width: x(end) - x(start) + 6, height: 18, fill: shadeOf(what) }, svg("title", {}, what));
    return svg(
      "g",
      { class: "arm" },
      svg("rect", { y: top, width: right, height: LINE * lines.length + 1, fill: "#fff" }),
      text(0, top + 7, lines, { anchor: "start", rise: 0 }),
      own.map(shade),
      times.map((time, k) => svg("circle", { cx: x(time), cy: y, r: Math.max(Math.min(3.2, 150 / times.length) * Math.sqrt(shares[k]), 0.8) })),
    );
  });
  const keys = [
    ...treatments.map((name) => [swatch(shadeOf(name)), name]),
    [svg("circle", { r: 3 }), "a visit; larger: more subjects"],
    ...(allArms > arms.length ? [[null, `The largest ${arms.length} of ${whole(allArms)} arms`]] : []),
  ];
  return picture("Design", axes(x, null, [0, 0, right, bottom], clock), rows, legend(keys, 0, bottom + 52, right));
}

function speciesMap({ arrows, all }) {
  const species = distinct(arrows.flatMap(({ nodes }) => nodes)).sort((a, b) => label(a).localeCompare(label(b)));
  const radius = Math.max(120, 8 * species.length);
  const angleOf = (node) => (2 * Math.PI * (species.indexOf(node) + 0.25)) / species.length;
  const at = (node, reach = radius) => [reach * Math.cos(angleOf(node)), -reach * Math.sin(angleOf(node))];
  const largest = Math.max(...arrows.map(({ effect }) => Math.abs(effect)));
  const lines = arrows.toReversed().map(({ nodes, effect, via }) => {
    const [from, to] = nodes.map((node) => at(node));
    // Each bends to its own right, so that two opposite arrows stay apart.
    const bend = [0, 1].map((k) => 0.35 * (from[k] + to[k]) + (k ? 0.08 : -0.08) * (to[1 - k] - from[1 - k]));
    const look = { colour: signColour(effect), width: 0.8 + (3 * Math.abs(effect)) / largest, opacity: via ? 1 : 0.35, gap: 6 };
    const [x, y] = [0, 1].map((k) => (from[k] + 2 * bend[k] + to[k]) / 4);
    const address = data.tables.effects.rows.find((row) => row.nodes.join() === nodes.join())?.address;
    const box = { x: x - widthOf(via) / 2 - 4, y: y - 9, width: widthOf(via) + 8, height: 18, rx: 4, fill: "#fff", stroke: look.colour };
    return svg("g", { class: "effect", "data-address": address }, svg("title", {}, describe({ nodes })), arrow(from, bend, to, look), via && [svg("rect", box), text(x, y, via)]);
  });
  const names = species.map((node) => {
    const [x, y] = at(node, radius + 10 + 12 * Math.sin(angleOf(node)) ** 16);
    const name = text(x, y, label(node), { anchor: x < 0 ? "end" : "start" });
    return svg("g", pressable(label(node), () => show(`#variable/${node}`)), marker("circle", ...at(node), 4), name);
  });
  const line = (sign) => arrow([-11, 0], [0, 0], [13, 0], { colour: signColour(sign) });
  const some = arrows.length < all ? `${arrows.length} of ` : "";
  const keys = [[line(1), "raises"], [line(-1), "lowers"], [null, `${some}${counted(all, "total effect")}.`], [null, "Wider: larger; faint: no route is shown"]];
  return picture("What the species do to each other", lines, names, legend(keys, -radius - 80, radius + 50, 2 * radius + 160));
}

function againstMeasured({ name, points: [measured, forecast], logged, skills }) {
  const [both, size, scaled] = [[...measured, ...forecast], 220, logged ? "log10 of the " : ""];
  const [x, y] = [scale(both, 6, size - 6), scale(both, size - 6, 6)];
  return picture(
    `Forecasts of ${name}`,
    heading(0, -30, name, size),
    text(0, -13, `skill ${fixed(skills[0])}, best baseline ${fixed(skills[1])}`, { anchor: "start" }),
    axes(x, y, [0, 0, size, size], `${scaled}measured value`, `${scaled}forecast, in unseen subjects`),
    polyline([[0, size], [size, 0]], INK, { "stroke-width": 0.7 }),
    svg("g", { fill: HUES[0], "fill-opacity": 0.45 }, measured.map((value, k) => svg("circle", { cx: x(value), cy: y(forecast[k]), r: 2.2 }))),
  );
}
