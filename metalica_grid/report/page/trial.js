// A treatment over time: each arm's mean, and the effect itself.

const [armMeans, effectCourses] = [records(data.means), records(data.courses)];

// Each series is a name and its points, which have a time, a mean and an interval.
function bands(series, title, quantity, width, { zero = false, shaded = [] } = {}) {
  const [all, right] = [series.flatMap(([, points]) => points), Math.min(width - 90, 520)];
  const times = all.map(({ time }) => time);
  const values = all.flatMap(({ low, mean, high }) => [low ?? mean, high ?? mean]);
  const [x, y] = [scale(times, 20, right - 20), scale(zero ? [0, ...values] : values, 224, 6)];
  const apart = Math.min(4, (0.4 * right) / distinct(times).length / series.length);
  const drawn = series.map(([, points], k) => {
    const [hue, at] = [HUES[k % HUES.length], (time) => x(time) + apart * (k - (series.length - 1) / 2)];
    const bar = ({ time, low, high }) => low != null && polyline([low, high].map((end) => [at(time), y(end)]), hue, { opacity: 0.5 });
    const dot = ({ time, mean }) => svg("circle", { cx: at(time), cy: y(mean), r: points.length > 30 ? 1.8 : 3, fill: hue });
    const line = polyline(points.map(({ time, mean }) => [at(time), y(mean)]), hue);
    return svg("g", { class: "arm" }, points.map(bar), line, points.map(dot));
  });
  const shades = shaded.map(([from, to]) => svg("rect", { x: x(from) - 5, width: x(to) - x(from) + 10, height: 230, fill: SHADES.at(-1) }));
  const keys = [
    ...series.map(([name], k) => [svg("circle", { r: 4, fill: HUES[k % HUES.length] }), name]),
    ...(shaded.length ? [[swatch(SHADES.at(-1)), "under treatment"]] : []),
  ];
  return picture(
    title,
    heading(0, -16, title, right),
    shades,
    axes(x, y, [0, 0, right, 230], all[0].clock, quantity),
    zero && polyline([0, right].map((end) => [end, y(0)]), data.colours.plain, { "stroke-width": 0.7 }),
    drawn,
    legend(keys, 0, 290, right),
  );
}

function meansOf(target) {
  const points = armMeans.filter((point) => point.target === target);
  const series = distinct(points.map(({ arm }) => arm)).map((arm) => [arm, points.filter((point) => point.arm === arm)]);
  const logged = data.tables.effects?.rows.find((row) => row.nodes[1] === target)?.fold != null;
  const draw = (width) => bands(series, label(target), `${logged ? "mean of the natural log" : "mean"}, with its 95% interval`, width);
  return points.length > 0 && figure(`${label(target)} by arm`, draw, "Each arm's mean. A sample without the feature counts as its limit of detection.");
}

const sameComparison = (one, other) => one.cause === other.cause && one.level === other.level && one.versus === other.versus;
const comparisonOf = (row) => row.comparison + (row.versus ? ` against ${row.versus}` : "");

function courseOf(row) {
  const points = effectCourses.filter((one) => one.target === row.nodes[1] && sameComparison(one, row));
  const shaded = [];
  points.forEach(({ phase, time }, at) => {
    if (phase === "during" && points[at - 1]?.phase === "during") shaded.at(-1)[1] = time;
    else if (phase === "during") shaded.push([time, time]);
  });
  const draw = (width) => bands([[`${comparisonOf(row)}, with its 95% interval`, points]], label(row.nodes[1]), row.quantity, width, { zero: true, shaded });
  return points.length > 1 && figure(`${describe(row)} over time`, draw, "The effect at each time.");
}

function effectOverTime(row) {
  const drawn = [meansOf(row.nodes[1]), courseOf(row)].filter(Boolean);
  return drawn.length ? html("div", { class: "pair" }, drawn) : notHere("mg.plot.means draws them");
}

function effectInWords(row) {
  const size = row.fold == null
    ? `The ${row.quantity}${row.unit === "difference" ? "," : ""} is ${brief(row.effect)} (95% interval ${brief(row.low)} to ${brief(row.high)})`
    : `The fold change is ${brief(row.fold)} (95% interval ${brief(row.fold_low)} to ${brief(row.fold_high)})`;
  const against = row.basis === "before" ? "the visits before it" : row.versus;
  const seen = Math.abs(row.detected - row.detected_versus) >= 0.25;
  return [
    `${size}${against ? `, against ${against}` : ""}.`,
    seen && `It is detected in ${percent(row.detected)} of these samples, and in ${percent(row.detected_versus)} of the others.`,
    row.reason && `It ${row.reason}.`,
  ].filter(Boolean).join(" ");
}
