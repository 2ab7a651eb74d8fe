// All that a treatment changed: its volcano plot, and a heat map of its effects over time.

const [MOST_VOLCANOES, LEAST_IN_A_VOLCANO, NAMED_IN_A_VOLCANO] = [6, 10, 3];
const rowsLike = (row, rows) => rows.filter((one) => sameComparison(one, row) && one.quantity === row.quantity);

function volcano(rows) {
  const heightOf = ({ q }) => -Math.log10(Math.max(q, 1e-300));
  const [right, bottom] = [240, 210];
  const named = rows.filter((row) => row.found).slice(0, NAMED_IN_A_VOLCANO);
  const x = scale([0, ...rows.map((row) => row.effect)], 8, right - 8);
  const y = scale([0, 1.2, ...rows.map(heightOf)], bottom - 6, 12);
  const dot = (row) =>
    svg(
      "circle",
      { cx: x(row.effect), cy: y(heightOf(row)), r: row.found ? 3 : 2, fill: signColour(row.found && row.effect), "data-address": row.address },
      svg("title", {}, label(row.nodes[1])),
    );
  const keys = [
    ...[[1, "raised"], [-1, "lowered"], [0, `q > ${data.level}`]].map(([sign, words]) => [svg("circle", { r: 3, fill: signColour(sign) }), words]),
  ];
  const names = named.flatMap((row, k) => wrap(`${k + 1}: ${label(row.nodes[1])}`, right + 20));
  return picture(
    `Volcano plot of ${comparisonOf(rows[0])}`,
    heading(-20, -14, comparisonOf(rows[0]), right + 20),
    axes(x, y, [0, 0, right, bottom], rows[0].quantity, "−log10 q"),
    svg("g", { class: "volcano", "fill-opacity": 0.7 }, rows.toReversed().map(dot)),
    named.map((row, k) => text(x(row.effect) + (k % 2 ? -9 : 9), y(heightOf(row)) - 5, k + 1)),
    legend(keys, -30, bottom + 54, right + 60),
    text(-20, bottom + 74, names, { anchor: "start", rise: 0 }),
  );
}

// Only the times of the first row's clock are drawn.
function effectsOverTime(rows, every, width) {
  const points = every.filter(({ clock }) => clock === every[0].clock);
  const times = distinct(points.map(({ time }) => time)).sort((a, b) => a - b);
  const targets = rows.map((row) => row.nodes[1]).filter((target) => points.some((one) => one.target === target));
  const left = Math.max(...targets.map((target) => widthOf(label(target))));
  const wide = Math.max(Math.min(48, (width - left - 40) / times.length), 240 / times.length);
  const [right, bottom] = [wide * times.length, CELL * targets.length];
  const limit = Math.max(...points.map(({ mean }) => Math.abs(mean))) || 1;
  const cell = ({ time, target, mean }) =>
    svg(
      "g",
      { transform: `translate(${wide * times.indexOf(time)} ${CELL * targets.indexOf(target)})` },
      svg("title", {}, `${label(target)} at ${Number(time.toPrecision(3))}: ${brief(mean)}`),
      svg("rect", { width: wide, height: CELL, fill: "#fff" }),
      svg("rect", { class: "moment", width: wide, height: CELL, ...shaded(mean / limit), stroke: null }),
    );
  const during = distinct(points.filter(({ phase }) => phase === "during").map(({ time }) => time));
  const keys = [
    [swatch(INK, { y: -2, height: 4 }), "under treatment"],
    [swatch(FAINT), "no estimate"],
    [null, `${rows[0].quantity}:`],
    ...[-1, -0.5, 0, 0.5, 1].map((shade) => [swatch(null, shaded(shade)), brief(shade * limit)]),
  ];
  return picture(
    `${comparisonOf(rows[0])} over time`,
    heading(-left, -24, comparisonOf(rows[0]), left + right),
    svg("rect", { width: right, height: bottom, fill: FAINT }),
    points.map(cell),
    during.map((time) => svg("rect", { x: wide * times.indexOf(time), y: -7, width: wide, height: 4 })),
    targets.map((target, k) => text(-6, CELL * (k + 0.5), label(target), { anchor: "end" })),
    times.map((time, k) => k % Math.ceil(40 / wide) === 0 && text(wide * (k + 0.5), bottom + 12, Number(time.toPrecision(3)))),
    text(right / 2, bottom + 30, points[0].clock),
    legend(keys, -left, bottom + 54, left + right),
  );
}

// These follow the table: they are of the comparisons that come first in it.
function treatmentFigures(kept) {
  const { rows: every, whole: isWhole } = data.tables.effects;
  const firsts = [];
  const isUnfiltered = kept.length >= every.filter((row) => row.found).length;
  for (const row of isUnfiltered ? [...kept, ...every] : kept) if (firsts.length < MOST_VOLCANOES && !rowsLike(row, firsts).length) firsts.push(row);
  const volcanoes = firsts.map((row) => rowsLike(row, every)).filter((rows) => rows.length >= LEAST_IN_A_VOLCANO);
  const surest = rowsLike(kept[0], kept).slice(0, MOST_IN_A_FOREST);
  const targets = new Set(surest.map((row) => row.nodes[1]));
  const points = effectCourses.filter((one) => targets.has(one.target) && one.mean != null && sameComparison(one, kept[0]));
  return [
    html(
      "div",
      { class: "plots" },
      volcanoes.map((rows) => figure(`${comparisonOf(rows[0])} volcano plot`, () => volcano(rows), !isWhole && "The least sure features may be left out.")),
    ),
    distinct(points.map(({ time }) => time)).length > 1 &&
      figure(`${comparisonOf(kept[0])} over time`, (width) => effectsOverTime(surest, points, width), "The table's first comparison, at each time."),
    html("div", { id: "courses" }, effectOverTime(kept[0])),
  ];
}
