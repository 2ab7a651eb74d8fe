// The subjects' visits and series.

const MOST_PANELS = 8;
const HUES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#39454f"];
const SHADES = ["#fde3b8", "#cde7f5", "#d7ecd9", "#efd6e6", "#d9d9d9"];
const events = distinct(windows.map(({ event }) => event));
const someSubjects = () =>
  subjects.length < data.allSubjects &&
  ` Only the first ${whole(subjects.length)} of ${whole(data.allSubjects)} subjects fit in this page.`;
const notHere = (remedy) => empty(`These values do not fit in this page. In Python, ${remedy}.`);

// Each subject's [time, value], at the visits that have one.
function bySubject(values) {
  const series = new Map(subjects.map((subject) => [subject, []]));
  visits.forEach(({ subject, time }, at) => values[at] != null && series.get(subject).push([time, values[at]]));
  return new Map([...series].filter(([, points]) => points.length));
}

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
function curves(series, extent, title, width) {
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
  return picture(title, axes(x, y, [0, 0, right, 230], data.clock, title), lines);
}

// A panel for each subject, with the events' windows shaded.
function panels(series, title, width) {
  const columns = width < NARROW ? 1 : 2;
  const [wide, all] = [(width - 16) / columns, series.flatMap(([, points]) => points)];
  const [x, y] = [
    scale(
      all.map(([time]) => time),
      46,
      wide - 18,
    ),
    scale(
      all.map(([, value]) => value),
      104,
      6,
    ),
  ];
  const inside = (time) => Math.min(Math.max(x(time), 40), wide - 12);
  const shade = (event) => SHADES[events.indexOf(event) % SHADES.length];
  const shown = windows.filter((one) => series.some(([name]) => name === one.subject));
  const drawn = series.map(([name, points], at) => {
    const shades = shown
      .filter((one) => one.subject === name)
      .map(({ event, start, end }) =>
        svg("rect", {
          class: "window",
          x: inside(start),
          width: Math.max(inside(end) - inside(start), 2),
          height: 110,
          fill: shade(event),
          opacity: 0.8,
        }),
      );
    const frame = axes(x, y, [40, 0, wide - 12, 110], at >= series.length - columns && data.clock);
    const line = polyline(
      points.map(([t, v]) => [x(t), y(v)]),
      HUES[0],
      { class: "course" },
    );
    return moved(
      wide * (at % columns),
      155 * Math.floor(at / columns),
      text(40, -10, `subject ${name}`, { anchor: "start" }),
      shades,
      frame,
      line,
    );
  });
  const keys = distinct(shown.map(({ event }) => event)).map((event) => [swatch(shade(event)), label(event)]);
  const heading = text(40, -34, wrap(title, width - 80), { anchor: "start", rise: 1, "font-weight": 700 });
  return picture(title, heading, drawn, legend(keys, 40, 155 * Math.ceil(series.length / columns) + 12, width - 60));
}

// Where there are events, the subjects are those of this one, or else of any.
function timeCourses(variable, event) {
  const values = valuesOf(variable, "measured");
  if (!values) return notHere("results.series has them");
  const [every, name] = [[...bySubject(values)], `${label(variable)} over time`];
  if (!every.length) return empty("No visit has a value.");
  const treated = every
    .filter(([subject]) => windows.some((one) => one.subject === subject && one.event === (event ?? one.event)))
    .slice(0, MOST_PANELS);
  const series = every.map(([, points]) => points);
  const draw = (width) =>
    treated.length ? panels(treated, label(variable), width) : curves(series, series.flat(), label(variable), width);
  const whom = treated.length ? `${treated.length} of ${counted(every.length, "subject")}` : counted(every.length, "subject");
  return figure(
    name,
    draw,
    `The series of ${whom}, on the scale of the analysis (logarithms, for raw tables) but before any adjustment.`,
    someSubjects(),
  );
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
