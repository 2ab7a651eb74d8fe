// The subjects' visits on a time line, and their series before and after alignment.

function timeLine(subjects) {
  const row = Math.max(Math.min(16, 900 / subjects.length), 1.5);
  const named = row >= 12;
  const [left, bottom] = [named ? 130 : 20, 8 + row * subjects.length];
  const x = scale(subjects.flatMap((subject) => subject.times), left + 8, 1170);
  const lines = subjects.map(({ name, times, complete }, k) => {
    const y = 8 + row * (k + 0.5);
    const dot = (time, visit) =>
      svg("circle", { cx: x(time), cy: y, r: Math.min(3.5, 0.4 * row), stroke: data.colours.positive, fill: complete[visit] ? data.colours.positive : "#fff" });
    return svg(
      "g",
      {},
      svg("title", {}, name),
      named && text(left - 4, y, cut(name, 17), { "text-anchor": "end" }),
      svg("line", { x1: x(times[0]), x2: x(times.at(-1)), y1: y, y2: y, stroke: "#c9d0d6" }),
      times.map(dot),
    );
  });
  const count = `${subjects.length} of ${data.allSubjects} subjects`;
  return canvas(1190, bottom + 42, "Visits", axes(x, null, [left, 8, 1180, bottom], `${data.clock} (${count})`), lines);
}

function curves(example, alignment) {
  const y = scale([...example.unaligned, ...example.aligned].flat().map(([, value]) => value), 250, 12);
  const x = scale(example[alignment].flat().map(([time]) => time), 76, 550);
  const hues = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#39454f"];
  const lines = example[alignment].map((points, k) =>
    svg("polyline", { points: points.map(([t, v]) => `${x(t)},${y(v)}`).join(" "), fill: "none", stroke: hues[k % hues.length], "stroke-width": 1.5 }),
  );
  const frame = axes(x, y, [70, 6, 556, 256], data.clock, cut(label(example.variable), 34));
  return html("figure", {}, html("figcaption", {}, alignment === "aligned" ? "After" : "Before"), canvas(570, 298, alignment, frame, lines));
}

if (data.subjects) document.getElementById("visits").append(timeLine(data.subjects));
if (data.aligned) {
  const panels = html("div", { class: "pair" });
  const redraw = () => panels.replaceChildren(...["unaligned", "aligned"].map((one) => curves(data.aligned[example.value], one)));
  const example = chooser("Variable", data.aligned.map(({ variable }, at) => [at, label(variable)]), redraw);
  document.getElementById("alignment").append(html("div", { class: "controls" }, example.labelled), panels);
  redraw();
}
