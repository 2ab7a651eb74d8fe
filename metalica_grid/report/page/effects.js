// Many effects at once: a forest plot, and a heat map of one layer against another.

// Each estimate has a name, an effect with its low and high, a q, and whether it was found.
function forest(estimates, quantity, width) {
  const stacked = width < NARROW;
  const names = stacked ? width - 12 : Math.min(0.5 * width, Math.max(...estimates.map(({ name }) => widthOf(name))));
  const left = stacked ? 10 : names + 14;
  const right = Math.min(width - 84, left + 440);
  const x = scale([0, ...estimates.flatMap(({ low, high }) => [low, high])], left + 6, right - 6);
  let bottom = 0;
  const rows = estimates.map(({ name, effect, low, high, q, found }) => {
    const [lines, colour, top] = [wrap(name, names), signColour(found && effect), bottom];
    bottom += LINE * lines.length + (stacked ? 25 : 7);
    const y = stacked ? bottom - 17 : (top + bottom) / 2;
    return svg(
      "g",
      { class: "estimate" },
      stacked && svg("rect", { y: top, width: right + 2, height: LINE * lines.length + 1, fill: "#fff" }), // over the grid
      stacked ? text(0, top + 8, lines, { anchor: "start", rise: 0 }) : text(names, y, lines, { anchor: "end" }),
      polyline(
        [
          [x(low), y],
          [x(high), y],
        ],
        colour,
      ),
      svg("circle", { cx: x(effect), cy: y, r: 4, stroke: colour, fill: found ? colour : "#fff" }),
      q != null && text(right + 8, y, `q ${brief(q)}`, { anchor: "start" }),
    );
  });
  const zero = polyline(
    [
      [x(0), 0],
      [x(0), bottom],
    ],
    data.colours.plain,
    { "stroke-width": 0.7 },
  );
  const hollow = estimates.some(({ found }) => !found) && [[svg("circle", { r: 4, stroke: data.colours.plain, fill: "#fff" }), "not found"]];
  const frame = axes(x, null, [left, 0, right, bottom], `${quantity}, with its 95% interval`);
  return picture("Forest plot", frame, zero, rows, hollow && legend(hollow, left, -14, width));
}

function forestOf(name, rows, which, of) {
  const units = distinct(rows.map((row) => row.quantity));
  if (units.length > 1) return units.map((unit) => forestOf(name, rows.filter((row) => row.quantity === unit), `${which} Each unit has its own plot.`, `${of} ${unit}`));
  const quantity = { effects: units[0], differences: "difference" }[name] ?? "direct effect";
  const estimates = rows.map((row) => {
    const more = [row.lag && when(row.lag), row.groups, row.versus && `against ${row.versus}`].filter(Boolean).join(", ");
    return { ...row, name: describe(row) + (more && ` (${more})`), effect: row.difference ?? row.effect };
  });
  return figure(`${name} ${of} forest plot`, (width) => forest(estimates, quantity, width), which);
}

const CELL = 17;
const shaded = (shade) => ({
  fill: shade ? signColour(shade) : "#fff",
  "fill-opacity": shade ? 0.8 * Math.abs(shade) : 1,
  stroke: "#e3e7eb",
});
const markOf = ({ shape, filled }, x, y) => marker(shape, x, y, filled ? 3.5 : 2.2, filled);
const slash = (x, y) =>
  polyline(
    [
      [x - 6, y + 6],
      [x + 6, y - 6],
    ],
    FAINT,
  );

function heatMap({ title, sources, targets, cells, limit }, width) {
  const wide = Math.max(CELL, Math.min(48, 300 / targets.length));
  const left = -Math.max(...sources.map((source) => widthOf(label(source)))) - 6;
  const across = Math.min(Math.max(wide * targets.length - left, 560), width - 12);
  const [lines, below] = [wrap(title, 0.85 * across), sources.length * CELL + 22];
  const named = (variable, ...place) =>
    svg("g", pressable(label(variable), () => show(`#variable/${variable}`)), text(0, 0, label(variable), ...place));
  const every = records(cells);
  const squares = every.map((cell, at) => {
    const [row, column] = [Math.floor(at / targets.length), at % targets.length];
    const [x, y, nodes] = [(column + 0.5) * wide, (row + 0.5) * CELL, [sources[row], targets[column]]];
    const same = (one) => one.claim === cell.claim && one.nodes.every((node, k) => node === nodes[k]);
    const open = () => show(rowsOfLinks().find(same)?.address ?? `#variable/${nodes[0]}`);
    return svg(
      "g",
      isGraded(cell) ? pressable(describe({ nodes }), open, { class: "cell node" }) : {},
      svg("title", {}, `${describe({ nodes })}: ${claimInWords(cell)}`),
      svg("rect", { x: x - wide / 2, y: y - CELL / 2, width: wide, height: CELL, ...shaded(cell.shade) }),
      isGraded(cell) ? markOf(data.looks[cell.claim], x, y) : cell.claim === "not tested" && slash(x, y),
    );
  });
  const has = (claim) => every.some((cell) => cell.claim === claim);
  const colours = [-1, -0.5, 0.5, 1].map((shade) => [
    swatch(null, shaded(shade)),
    `${{ "-1": "≤ ", 1: "≥ " }[shade] ?? ""}${brief(limit * shade * Math.abs(shade))}`,
  ]);
  const keys = [
    ...Object.entries(data.looks)
      .filter(([claim, look]) => look.shape && has(claim))
      .map(([claim, look]) => [markOf(look, 0, 0), claim]),
    [swatch(null, shaded(0)), "not found"],
    ...(has("not tested") ? [[slash(0, 0), "not tested"]] : []),
    ...(every.some((cell) => cell.shade) ? [[null, "Effect:"], ...colours] : []),
  ];
  return picture(
    title,
    text(left, below, lines, { anchor: "start", rise: 0, "font-weight": 700 }),
    squares,
    sources.map((source, row) => moved(-6, (row + 0.5) * CELL, named(source, { anchor: "end" }))),
    targets.map((target, column) => moved((column + 0.5) * wide, -6, named(target, { anchor: "start", transform: "rotate(-60)" }))),
    legend(keys, left, below + LINE * lines.length + 8, across),
  );
}

const rowsOfLinks = () => ["links", "associations", "measured", "smaller"].flatMap((name) => data.tables[name]?.rows ?? []);

function buildHeatMap(holder) {
  const panel = html("div");
  const redraw = () =>
    refill(
      panel,
      figure(`heat map ${data.maps[layers.value].name}`, (width) => heatMap(data.maps[layers.value], width)),
    );
  const layers = chooser(
    "Layers",
    data.maps.map(({ name }, at) => [at, name]),
    redraw,
  );
  holder.append(html("div", { class: "controls" }, data.maps.length > 1 ? layers.labelled : ""), panel);
  redraw();
}
