// One finding, opened: its drawing, the points behind each link, and the settings that found it.

function claimInWords({ claim, claim_effect: effect, claim_q: q, cause }) {
  const said = { known: "only known", measured: `measured, ${percent(effect)} of the gene` }[claim];
  const size = isGraded({ claim }) && `effect ${brief(effect)}`;
  return said ?? [!(cause && size) && claim, size, q != null && `q ${brief(q)}`].filter(Boolean).join(", ");
}

// Across the page, or down it where there is no room.
function drawing(row, width) {
  const [last, down] = [row.nodes.length - 1, width < NARROW];
  const gap = down ? 112 : Math.min((width - 20) / (last + 0.8), 300);
  const at = (k, aside = 0) => (down ? [-aside, k * gap] : [k * gap, -aside]);
  const beside = (k, words, rise, attributes) =>
    down
      ? text(
          22,
          k * gap,
          words.flatMap((one) => wrap(one, width - 90)),
          { anchor: "start", ...attributes },
        )
      : text(
          k * gap,
          rise ? -16 : 28,
          words.flatMap((one) => wrap(one, 0.8 * gap)),
          { rise, ...attributes },
        );
  const links = row.links.map((link, k) => {
    const [from, to] = row.confounder ? [1, 2 * k] : [k, k + 1];
    const line = arrow(at(from), at((from + to) / 2), at(to), { ...data.looks[link.claim], colour: claimColour(link), gap: 15 });
    return svg("g", { class: "link" }, line, beside(k + 0.5, [when(link.lag), claimInWords(link)].filter(Boolean), 1));
  });
  const nodes = row.nodes.map((node, k) => [marker(kindOf(node).shape, ...at(k), 11), beside(k, [label(node)], 0, { "font-weight": 700 })]);
  const [aside, words] = [down ? 36 : 84, `The edge that ${row.base} alone gives (support up to ${fixed(row.base_best)})`];
  const base = row.base_best != null && [
    polyline([at(0, 15), at(0, aside), at(last, aside)], data.colours.plain),
    arrow(at(last, aside), at(last, aside), at(last), { colour: data.colours.plain, width: 1.5, gap: 15 }),
    down
      ? text(0, 0, wrap(words, last * gap), { rise: 1, transform: `translate(${at(last / 2, aside + 12)}) rotate(-90)` })
      : text(...at(last / 2, aside + 12), words),
  ];
  const rated = [row.grade, row.q != null && `q ${brief(row.q)}`].filter(Boolean).join(", ");
  const verdict = row.links.length > 1 && rated && text(0, down ? -34 : row.base_best == null ? -70 : -122, `The whole: ${rated}`, { anchor: "start" });
  return picture(describe(row), verdict, base, links, nodes);
}

// A group's name may itself hold " vs ".
const groupsOf = (row) => data.groups?.flatMap((a) => data.groups.map((b) => [a, b])).find((pair) => pair.join(" vs ") === row.groups);

function groupsPlot(row) {
  const groups = ["first", "second"].map((side, k) => {
    const [effect, low, high] = ["effect", "low", "high"].map((key) => row[`${side}_${key}`]);
    return { name: groupsOf(row)[k], effect, low, high, found: row.found };
  });
  return figure(`${describe(row)} by group`, (width) => forest(groups, "direct effect", width));
}

function settingsMap(row) {
  const [base, richer, ends] = [row.base, row.richer ?? row.omics, [row.nodes[0], row.nodes.at(-1)]];
  const cell = (value) => html("td", { style: `--heat: ${value ?? 0}`, "data-value": value ?? "" }, value == null ? "·" : fixed(value));
  const lines = data.settings.map((setting) => {
    const [small, rich] = [edgesOf(setting, base), edgesOf(setting, richer)];
    const supports = row.links.map((link) => supportIn(rich, ...link.nodes));
    const title = html("th", {}, setting.title);
    if (!rich) return html("tr", {}, title, html("td", { colspan: supports.length + (base ? 2 : 0) }, "no network"));
    if (!base) return html("tr", {}, title, supports.map(cell));
    const direct = supportIn(small, ...ends);
    const found = direct && supports.every(Boolean) && (ends[0] === ends[1] || !supportIn(rich, ...ends));
    const score = found ? supports.reduce((a, b) => a * b) : null;
    return html(
      "tr",
      { class: found ? "found" : null },
      title,
      small ? cell(direct) : html("td", {}, "no network"),
      supports.map(cell),
      cell(score),
    );
  });
  const heads = ["Setting", base && `Direct, in ${base}`, ...row.links.map((_, k) => `Link ${k + 1}`), base && "Score"].filter(Boolean);
  const table = html(
    "table",
    { class: "heat", "data-save": `settings ${describe(row)}` },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        heads.map((head) => html("th", {}, head)),
      ),
    ),
    html("tbody", {}, lines),
  );
  return [
    html("h3", {}, "What the learners found"),
    help(`Each edge's support; a dot is below ${data.minSupport}.`, base && " A setting with a score found all of it.", someSettings()),
    html("div", { class: "scroll" }, table),
    savable(table),
  ];
}
const someSettings = () =>
  data.settings.length < data.allSettings && ` Only ${data.settings.length} of ${data.allSettings} settings fit in this page.`;

function againstChance(row) {
  if (row.q == null) return "It has no q, so it may be noise.";
  const start = `At q = ${brief(row.q)},`;
  if (!isOfNetworks(row)) return `${start} it ${row.found ? "beats" : "does not beat"} chance.`;
  if (row.links.every((link) => link.claim === "measured")) return "Its links are measured, but no test has shown them.";
  return `${start} its links ${row.found ? "beat" : "do not beat"} chance together.`;
}

function remarks(row) {
  const weaker = {
    lead: "This is a lead: one of its steps is not shown, so it is not a finding yet.",
    "one of a set": "It rests on a set of correlated sources. One of them is direct, and the data cannot say which.",
    associated: `The two are associated, at q = ${brief(row.association_q)}, but the link may be indirect.`,
    measured: "A stratified table shows that the taxon carries this gene.",
  };
  const mates = inSet(row) ? rowsOfLinks().filter((one) => one.set === row.set && one.nodes[0] !== row.nodes[0]) : [];
  const said = [
    row.cause && effectInWords(row),
    row.total_effect != null && `The total effect is ${brief(row.total_effect)}, in the unit of the table of effects, at q = ${brief(row.total_q)}.`,
    row.ends === "never tested" && "Whether its ends affect each other at all was never tested.",
    row.grade === "mediated" &&
      `This route carries ${percent(row.share)} of it (${percent(row.share_low)} to ${percent(row.share_high)}). To undo its last step, a hidden cause would have to explain ${percent(row.robustness)} of the variation left in both ends of that step.`,
    row.groups &&
      `The effect is ${brief(row.first_effect)} vs ${brief(row.second_effect)} in ${row.groups}, a difference of ${brief(row.difference)}.`,
    row.kind
      ? `This ${row.kind === "gene" ? "mechanism" : row.kind} rests in part on what is only known, so it is not a finding.`
      : (weaker[row.grade] ?? againstChance(row)),
    !row.groups &&
      row.links.some((link) => link.claim.includes("swapped")) &&
      "Cohorts with swapped layers give such links too, so it does not count.",
    row.table === "smaller" && `It was tested in ${row.omics}, so a layer that this subset lacks may carry or explain it.`,
    isContrary(row) && "Putting the source in has the opposite effect. Trust that, since it was assigned.",
    row.note && `Note that ${row.note}.`,
    mates.length > 0 && ["The set also holds ", separated(distinct(mates.map((one) => one.nodes[0])).map(variableLink), "; "), "."],
    row.why_not_direct && `Why it is not direct: ${whyNotDirect(row)}.`,
    row.rests_on && `The evidence is ${row.rests_on === "both" ? "both within and between subjects" : row.rests_on}.`,
    row.found &&
      row.grade === "direct" &&
      row.shrinks != null &&
      `The direct effect is ${brief(row.direct_effect)}, and ${brief(row.direct_given_via)} given the intermediaries: it ${row.shrinks ? "shrinks" : "does not clearly shrink"}.`,
    row.direct_edge === "not allowed" && "The constraint forbids the direct edge in the richer network, so its vanishing proves nothing.",
    data.subsets.includes(row.base) && row.base_best == null && `No network of ${row.base} alone has an edge between its ends.`,
  ];
  return separated(said.filter(Boolean), " ");
}

function findingView(row) {
  const [variables, networked] = [distinct(row.nodes), row.nodes.every(isLearned)];
  const renamed = variables.filter((node) => wordsOf(label(node)).join() !== wordsOf(data.names[node]).join());
  const timed = (row.cause || events.includes(row.nodes[0])) && row.links.length === 1;
  return [
    html("h2", {}, describe(row)),
    html("p", {}, remarks(row)),
    row.cause ? effectOverTime(row) : row.groups ? groupsPlot(row) : figure(describe(row), (width) => drawing(row, width)),
    data.points && row.level !== "present" && !(row.cause && row.nodes[1] >= data.tested.length) && [
      html("h3", {}, "The data behind it"),
      !timed &&
        help(
          "Values are in standard deviations (SD), without the time course that subjects share. A visit is shown by its distance from its subject's mean. The tests also allow for other features and the target's own past, so a trend may not show here.",
          someSubjects(),
        ),
      html(
        "div",
        { class: "plots" },
        row.links.map((link) => scatter(link, groupsOf(row))),
      ),
    ],
    networked && !row.cause && row.grade_1 !== "caused" && !row.kind && !row.groups && settingsMap(row),
    html("p", { class: "about" }, "Everything about ", separated(variables.map(variableLink), "; "), "."),
    renamed.length > 0 && help(`In the data: ${renamed.map((node) => data.names[node]).join("; ")}`),
  ];
}
