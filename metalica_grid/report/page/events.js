// Subjects' series of one feature, with the events' windows shaded.

const isEvent = (variable) => (data.windows ?? []).some(({ event }) => event === variable);

function timeCourses({ source, target }) {
  const courses = data.courses[target];
  if (!courses) return html("p", { class: "empty" }, "These series do not fit here. mg.plot.events draws them.");
  const subjects = Object.keys(courses).filter((name) => data.windows.some((one) => one.subject === name && one.event === source));
  const points = subjects.flatMap((name) => courses[name]);
  const [x, y] = [scale(points.map(([time]) => time), 52, 480), scale(points.map(([, value]) => value), 112, 12)];
  const inside = (time) => Math.min(Math.max(x(time), 46), 486);
  const panels = subjects.map((name) => {
    const shades = data.windows
      .filter((one) => one.subject === name)
      .map(({ event, start, end }) => {
        const box = { x: inside(start), y: 6, width: Math.max(inside(end) - inside(start), 2), height: 112 };
        return svg("rect", { ...box, fill: event === source ? "#fde3b8" : "#eceff1" }, svg("title", {}, label(event)));
      });
    const line = svg("polyline", { points: courses[name].map(([t, v]) => `${x(t)},${y(v)}`).join(" "), fill: "none", stroke: data.colours.positive, "stroke-width": 1.5 });
    return canvas(492, 160, name, shades, axes(x, y, [46, 6, 486, 118], data.clock, cut(`subject ${name}`, 18)), line);
  });
  const caption = `${label(target)} as it was measured, in ${subjects.length} of the subjects. ${label(source)} is shaded orange, and other events grey.`;
  return html("figure", { class: "courses" }, html("figcaption", {}, caption), html("div", { class: "plots" }, panels));
}

document.getElementById("courses")?.append(timeCourses(data.tables.events[0].links[0]));
