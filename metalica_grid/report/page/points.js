// The visits behind one link.

// Given two groups, it shows their subjects only, each group in its own colour.
function scatter(link, groups) {
  const [source, target] = link.nodes;
  if (link.claim === "caused") {
    const effect = data.tables.effects?.rows.find((row) => row.found && row.nodes.join() === link.nodes.join());
    return effect && html("div", { class: "wide" }, courseOf(effect));
  }
  if (link.cause || events.includes(source)) return html("div", { class: "wide" }, timeCourses(target));
  if (Math.max(source, target) >= data.tested.length) return null;
  const between = link.rests_on === "between subjects" && !groups;
  const lagged = link.lag && !between;
  const [sources, targets] = link.nodes.map((variable) => valuesOf(variable, between ? "levels" : "deviations"));
  if (!sources || !targets) return notHere("mg.plot.points draws them");
  const earlier = data.points.previous[data.layers[target]][data.layers[source]];
  const zeros = link.nodes.map((variable) => (between ? new Set() : zerosOf(variable)));
  const points = targets
    .map((value, visit) => {
      const from = lagged ? earlier[visit] : visit;
      return [sources[from], value, groups?.indexOf(visits[visit].group), zeros[0].has(from) || zeros[1].has(visit)];
    })
    .filter(([a, b, group]) => a != null && b != null && group !== -1);
  if (!points.length) return empty(`No visit has both ends of ${describe(link)}.`);
  const [x, y] = [
    scale(
      points.map(([a]) => a),
      6,
      234,
    ),
    scale(
      points.map(([, b]) => b),
      214,
      6,
    ),
  ];
  const scaled = between ? "subject's mean, SD" : "SD";
  const titles = [`${label(source)} (${scaled}${lagged ? ", a step earlier" : ""})`, `${label(target)} (${scaled})`];
  const dot = ([a, b, group, zero]) =>
    svg("circle", { cx: x(a), cy: y(b), r: 2.4, ...(zero ? { fill: "none", stroke: HUES[group] ?? FAINT } : { fill: HUES[group] }) });
  const dots = () => svg("g", { fill: claimColour(link), "fill-opacity": 0.35 }, points.map(dot));
  const title = () =>
    groups
      ? legend(
          groups.map((group, k) => [svg("circle", { r: 4, fill: HUES[k] }), group]),
          0,
          -32,
          240,
        )
      : text(120, -12, claimInWords(link));
  const facts = [
    !groups && link.low != null && `Direct effect ${brief(link.effect)} (${brief(link.low)} to ${brief(link.high)}), q ${brief(link.q)}.`,
    !groups && link.association_q != null && `Association ${brief(link.association_effect)}, q ${brief(link.association_q)}.`,
    between
      ? `Each point is the mean of one of ${counted(points.length, "subject")}.`
      : `${counted(points.length, "visit")}${link.q != null ? `, and ${counted(link.subjects, "subject")} in the test` : ""}.`,
  ];
  const below = 260 + LINE * wrap(titles[0], 240).length;
  const key = () => points.some(([, , , zero]) => zero) && legend([[null, "Hollow: one of the two was not detected"]], 0, below, 240);
  const draw = () => picture(describe(link), title(), axes(x, y, [0, 0, 240, 220], ...titles), dots(), key());
  return figure(
    `${describe(link)} points`,
    draw,
    facts.filter(Boolean).map((fact) => html("div", {}, fact)),
  );
}
