// One finding, opened: its drawing, the points behind each link, and the settings that found it.

const isConfounded = (row) => row.nodes.length === 3 && row.links[0].source !== row.nodes[0];
const subsetsOf = (row) => [row.base ?? null, row.richer ?? row.omics];

function describe(row) {
  const names = row.nodes.map(label);
  return isConfounded(row) ? `${names[1]} explains ${names[0]} → ${names[2]}` : names.join(" → ");
}

// A link's test if it has one, and else what the first network with that edge says.
function shown(link, subset) {
  if (link.grade === "known") return { ...link, sign: null };
  if (link.grade === "measured") return { ...link, sign: link.share };
  if (link.grade === "associated") return { ...link, sign: link.association_effect };
  if (link.effect != null) return { ...link, sign: link.effect };
  const learned = data.settings.map((one) => edgeIn(edgesOf(one, subset), link.source, link.target)).find(Boolean);
  return { ...link, lag: learned?.lag ?? link.lag, sign: learned?.weight };
}

function drawing(row, links) {
  const [base, richer] = subsetsOf(row);
  const [width, margin, upper] = [1020, 130, 34];
  const lower = base ? 120 : 44;
  const x = (node) => margin + (node * (width - 2 * margin)) / (row.nodes.length - 1);
  const join = (from, to, y, options) => arrow([from, y], [(from + to) / 2, y], [to, y], { gap: 15, ...options });
  const last = row.nodes.length - 1;
  const parts = links.flatMap((link, k) => {
    const [from, to] = isConfounded(row) ? [x(1), x(2 * k)] : [x(k), x(k + 1)];
    const { sign } = link;
    const weak = ["associated", "known"].includes(link.grade);
    const verbs = weak ? ["goes with more", "goes with less"] : ["raises", "lowers"];
    const words = [{ known: "only known", measured: `measured, ${percent(link.share)}` }[link.grade], sign ? verbs[sign > 0 ? 0 : 1] : null, ["same visit", "one step later"][link.lag]];
    return [
      join(from, to, lower, { colour: signColour(sign), width: 3, dashed: weak }),
      text((from + to) / 2, lower - 16, words.filter(Boolean).join(", ")),
    ];
  });
  row.nodes.forEach((node, k) => {
    const lines = wrap(label(node), Math.floor(Math.min(32, 115 / last)), 3);
    parts.push(marker(data.layers[node], x(k), lower, 11));
    parts.push(...lines.map((line, at) => text(x(k), lower + 28 + 15 * at, line, { "font-weight": 600 })));
  });
  if (base) {
    parts.push(
      join(x(0), x(last), upper, { colour: data.colours.plain, dashed: true }),
      text(width / 2, upper - 16, `The direct edge, as it looks with ${base} alone`),
      ...[0, last].map((k) => marker(data.layers[row.nodes[k]], x(k), upper, 11)),
      text(20, upper, base, { "font-weight": 700 }),
    );
  }
  return canvas(width, lower + 70, describe(row), parts, text(20, lower, richer, { "font-weight": 700 }));
}

function scatter(link) {
  if (isEvent(link.source)) return timeCourses(link);
  const between = link.rests_on === "between subjects";
  const [lagged, unit] = [link.lag && !between, between ? "subjects' means" : "visits"];
  const [sources, targets] = [link.source, link.target].map((variable) => data.points[between ? "levels" : "values"][variable]);
  const earlier = data.points.previous[data.layers[link.target]][data.layers[link.source]];
  const points = targets
    .map((value, visit) => [sources[lagged ? earlier[visit] : visit], value])
    .filter(([a, b]) => a != null && b != null)
    .map((point) => point.map((tenths) => tenths / 10));
  if (!points.length) return html("p", { class: "empty" }, "No visit has both ends.");
  const [x, y] = [scale(points.map(([a]) => a), 52, 318), scale(points.map(([, b]) => b), 222, 12)];
  const xTitle = cut(label(link.source), lagged ? 27 : 42) + (lagged ? ", a step earlier" : "");
  const dot = { r: 2.4, fill: signColour(link.sign), "fill-opacity": 0.3 };
  const tested = link.q != null;
  return html(
    "figure",
    {},
    canvas(
      330, 268, `${points.length} ${unit}`,
      axes(x, y, [46, 6, 324, 228], xTitle, cut(label(link.target), 32)),
      points.map(([a, b]) => svg("circle", { cx: x(a), cy: y(b), ...dot })),
    ),
    html(
      "figcaption",
      { style: "text-align: center" },
      tested ? `Direct effect ${brief(link.effect)} (${brief(link.low)} to ${brief(link.high)}), q ${brief(link.q)}` : link.grade === "known" ? "Only known, and not shown here" : "Not tested for being direct",
      link.association_q != null && [html("br"), `Association ${brief(link.association_effect)}, q ${brief(link.association_q)}`],
      html("br"),
      `${points.length} ${unit}${tested ? `; ${link.subjects} subjects in the test` : ""}`,
    ),
  );
}

function settingsMap(row) {
  const [base, richer] = subsetsOf(row);
  const [source, target] = [row.nodes[0], row.nodes.at(-1)];
  const cell = (value) => html("td", { style: `--heat: ${value ?? 0}` }, value == null ? "·" : fixed(value));
  const lines = data.settings.map((setting) => {
    const [small, rich] = [edgesOf(setting, base), edgesOf(setting, richer)];
    const supports = row.links.map((link) => edgeIn(rich, link.source, link.target)?.support);
    const title = html("th", {}, setting.title);
    if (!rich) return html("tr", {}, title, html("td", { colspan: supports.length + (base ? 2 : 0) }, "failed"));
    if (!base) return html("tr", {}, title, supports.map(cell));
    const direct = edgeIn(small, source, target)?.support;
    const found = direct && supports.every(Boolean) && (source === target || !edgeIn(rich, source, target));
    const score = found ? supports.reduce((a, b) => a * b) : null;
    const first = small ? cell(direct) : html("td", {}, base in data.settings[0].networks ? "failed" : "not run");
    return html("tr", { class: found ? "found" : null }, title, first, supports.map(cell), cell(score));
  });
  const heads = ["", base && `Direct, in ${base}`, ...row.links.map((_, k) => `Link ${k + 1}`), base && "Score"];
  const some = data.settings.length < data.allSettings ? ` Only ${data.settings.length} of ${data.allSettings} settings fit here.` : "";
  return [
    html("p", { class: "help" }, `Each edge's support; a dot is below ${data.minSupport}.`, base && " A setting with a score found all of it.", some),
    html("div", { class: "scroll" }, html("table", { class: "heat" }, html("tr", {}, heads.map((head) => head == null ? null : html("th", {}, head))), lines)),
  ];
}

function remarks(row) {
  const weaker = {
    lead: "This is a lead: one of its links is only associated, or only known, so it is no finding yet.",
    "one of a set": "It rests on a set of like sources. One of them is direct, and the data cannot say which.",
    associated: `The two are associated, at q = ${brief(row.association_q)}, but the link may be indirect.`,
  };
  const rated = row.q == null ? "It has no q, so it may be noise." : `q = ${brief(row.q)}: it ${row.q <= LEVEL ? "beats" : "does not beat"} chance.`;
  const said = [weaker[row.grade] ?? rated];
  if (row.groups) said.unshift(`The effect is ${brief(row.first_effect)} vs ${brief(row.second_effect)} in ${row.groups}. For that difference,`);
  if (row.why_not_direct) said.push(`Why it is not direct: ${row.why_not_direct}.`);
  if (row.rests_on) said.push(`The evidence is ${row.rests_on === "both" ? "both within and between subjects" : row.rests_on}.`);
  if (row.shrinks != null) {
    said.push(
      `The direct effect is ${brief(row.direct_effect)}, and ${brief(row.direct_given_via)} given the intermediaries:`,
      row.shrinks ? "it shrinks." : "it does not clearly shrink.",
    );
  }
  if (row.direct_edge === "not allowed") said.push("The constraint forbids the direct edge in the richer network, so its vanishing proves nothing.");
  return said.join(" ");
}

function openFinding(row) {
  const dialog = document.getElementById("finding");
  const links = row.links.map((link) => shown(link, subsetsOf(row)[1]));
  const renamed = [...new Set(row.nodes)].filter((node) => label(node) !== data.names[node].replaceAll("_", " "));
  dialog.replaceChildren();
  fill(dialog, {}, [
    html("button", { class: "close", onclick: () => dialog.close() }, "Close"),
    html("h2", {}, describe(row)),
    html("p", {}, remarks(row)),
    drawing(row, links),
    data.points && [
      html("h3", {}, "The points behind each link"),
      html(
        "p",
        { class: "help" },
        "Distances from each subject's own mean, in standard deviations; or those means, for a link that rests on them. The effects also allow for the other parents, which the points do not.",
        !data.points.all && " Only the first subjects fit here.",
      ),
      html("div", { class: "plots" }, links.map(scatter)),
    ],
    row.nodes.every((node) => data.learned[node]) && [html("h3", {}, "The settings that found it"), settingsMap(row)],
    renamed.length > 0 && html("p", { class: "help" }, `In the data: ${renamed.map((node) => data.names[node]).join("; ")}`),
  ]);
  dialog.showModal();
  dialog.scrollTop = 0;
}

document.getElementById("finding").addEventListener("click", ({ currentTarget, clientX, clientY, target }) => {
  const box = currentTarget.getBoundingClientRect();
  const outside = clientX < box.left || clientX > box.right || clientY < box.top || clientY > box.bottom;
  if (outside && target === currentTarget) currentTarget.close();
});
