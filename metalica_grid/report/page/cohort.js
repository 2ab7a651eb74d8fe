// The subjects' visits and series.

const MOST_PANELS = 12;
const HUES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#39454f"];
const SHADES = ["#cde7f5", "#fde3b8", "#d7ecd9", "#efd6e6", "#d9d9d9"]; // tints of those
const events = distinct(windows.map(({ event }) => event));
const someSubjects = () =>
  subjects.length < data.allSubjects &&
  ` Only the first ${whole(subjects.length)} of ${whole(data.allSubjects)} subjects fit in this page.`;
const notHere = (remedy) => empty(`These values do not fit in this page. In Python, ${remedy}.`);

// Each subject's [time, value, whether it was not detected], at the visits that have one.
function bySubject(values, zeros = new Set()) {
  const series = new Map(subjects.map((subject) => [subject, []]));
  visits.forEach(({ subject, time }, at) => values[at] != null && series.get(subject).push([time, values[at], zeros.has(at)]));
  return new Map([...series].filter(([, points]) => points.length));
}
const hollow = (cx, cy) => svg("circle", { cx, cy, r: 2.2, fill: "#fff", stroke: data.colours.plain });
const undetected = (series, x, y) => series.flat().map(([time, value, zero]) => zero && hollow(x(time), y(value)));
const undetectedKey = (series) => (series.flat().some(([, , zero]) => zero) ? [[hollow(0, 0), "not detected"]] : []);

function timeLine(width) {
  const series = [...bySubject(visits.map((visit) => visit.complete))];
  const row = Math.max(Math.min(16, 700 / series.length), 1.5);
  const left = row >= 12 ? Math.max(...subjects.map(widthOf)) + 6 : 0;
  const [right, bottom] = [Math.max(width - 24, left + 160), row * series.length];
  const x = scale(
    visits.map((visit) => visit.time),
    left + 8,
    right - 8,
  );
  const dot = (cx, cy, complete, r = Math.min(3.5, 0.4 * row)) =>
    svg("circle", { cx, cy, r, stroke: HUES[0], fill: complete ? HUES[0] : "#fff" });
  const lines = series.map(([name, own], k) => {
    const y = row * (k + 0.5);
    const line = polyline(
      [own[0], own.at(-1)].map(([time]) => [x(time), y]),
      FAINT,
      { "stroke-width": 1 },
    );
    return svg(
      "g",
      { class: "subject" },
      svg("title", {}, name),
      left > 0 && text(left - 4, y, name, { anchor: "end" }),
      line,
      own.map(([time, complete]) => dot(x(time), y, complete)),
    );
  });
  const keys = [
    [dot(0, 0, true, 3.5), "every layer"],
    [dot(0, 0, false, 3.5), "some layers"],
  ];
  return picture("Visits", legend(keys, left, -16, width), axes(x, null, [left, 0, right, bottom], data.clock), lines);
}

// Curves of [time, value] in one frame, whose values' axis holds `extent`.
function curves(series, extent, title, width, unit = "value") {
  const right = Math.min(width - 90, 520);
  const [x, y] = [
    scale(
      series.flat().map(([time]) => time),
      6,
      right - 6,
    ),
    scale(
      extent.map(([, value]) => value),
      224,
      6,
    ),
  ];
  const opacity = Math.min(1, Math.max(0.3, 20 / series.length));
  const lines = series.map((points, k) =>
    polyline(
      points.map(([t, v]) => [x(t), y(v)]),
      HUES[k % HUES.length],
      { opacity, "stroke-width": 1.2 },
    ),
  );
  const frame = axes(x, y, [0, 0, right, 230], data.clock, unit);
  return picture(title, heading(0, -14, title, right), frame, lines, undetected(series, x, y), legend(undetectedKey(series), 0, 284, right));
}

// Each panel has a name, some subjects' curves, and windows to shade.
function panels(every, title, clock, unit, width) {
  const columns = width < NARROW || every.length < 2 ? 1 : 2;
  const [wide, series] = [(width - 40) / columns, every.flatMap((one) => one.series)];
  const x = scale(series.flat().map(([time]) => time), 46, wide - 18);
  const y = scale(series.flat().map(([, value]) => value), 104, 6);
  const inside = (time) => Math.min(Math.max(x(time), 40), wide - 12);
  const shown = distinct(every.flatMap((one) => one.windows.map(([name]) => name)));
  const drawn = every.map(({ name, series: own, windows: spans }, at) => {
    const shades = spans.map(([what, start, end]) =>
      svg("rect", { class: "window", x: inside(start), width: Math.max(inside(end) - inside(start), 2), height: 110, fill: shadeOf(what), opacity: 0.8 }),
    );
    const frame = axes(x, y, [40, 0, wide - 12, 110], at >= every.length - columns && clock, at % columns === 0 && unit);
    const look = { class: "course", opacity: Math.max(1 / Math.sqrt(own.length), 0.3) };
    const lines = own.map((points) => polyline(points.map(([t, v]) => [x(t), y(v)]), HUES[0], look));
    return moved(wide * (at % columns), 155 * Math.floor(at / columns), text(40, -10, name, { anchor: "start" }), shades, frame, lines, undetected(own, x, y));
  });
  const keys = [...shown.map((name) => [swatch(shadeOf(name)), name]), ...undetectedKey(series)];
  return picture(title, heading(40, -34, title, width - 80), drawn, legend(keys, 40, 155 * Math.ceil(every.length / columns) + 12, width - 60));
}

// A few subjects get a panel each, and many a panel for each arm.
function timeCourses(variable) {
  const values = valuesOf(variable, "measured");
  if (!values) return notHere("results.series has them");
  const [every, { unit }] = [bySubject(values, zerosOf(variable)), data.points.values[variable]];
  if (!every.size) return empty("No visit has a value.");
  const [series, byArm] = [[...every.values()], every.size > MOST_PANELS];
  const parts = byArm
    ? data.design.arms.map((arm) => ({
        name: `${arm.name}: ${arm.size}`,
        series: Object.entries(arm.zeros).map(([subject, zero]) => (every.get(subject) ?? []).map(([time, ...rest]) => [time - zero, ...rest])),
        windows: arm.windows,
      }))
    : [...every].map(([subject, points]) => ({
        name: `subject ${subject}`,
        series: [points],
        windows: windows.filter((one) => one.subject === subject).map(({ event, start, end }) => [label(event), start, end]),
      }));
  const draw = (width) =>
    windows.length || data.design.allArms > 1
      ? panels(parts, label(variable), byArm ? data.design.clock : data.clock, unit, width)
      : curves(series, series.flat(), label(variable), width, unit);
  return figure(`${label(variable)} over time`, draw, `The series of ${counted(every.size, "subject")}, before any adjustment.`, someSubjects());
}

function buildAlignment(holder) {
  const pair = html("div", { class: "pair" });
  function redraw() {
    const { variable, unaligned, aligned } = data.aligned[example.value];
    const extent = [...unaligned, ...aligned].flat();
    const draw = (series, title) => figure(`${label(variable)} ${title}`, (width) => curves(series, extent, label(variable), width), title);
    refill(pair, draw(unaligned, "Before alignment"), draw(aligned, "After alignment"));
  }
  const example = chooser(
    "Variable",
    data.aligned.map(({ variable }, at) => [at, label(variable)]),
    redraw,
  );
  holder.append(html("div", { class: "controls" }, example.labelled), pair);
  redraw();
}
