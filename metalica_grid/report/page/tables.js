// The tables of findings, to search, sort and filter.

const PAGE = 15;
const yesNo = (value) => (value == null ? "–" : value ? "yes" : "no");
const column = (title, value, show = (one) => one ?? "–", kind = "short") => ({ title, value, show, kind });
const numeric = (title, key, show) => column(title, (row) => row[key], show, "number");
const subsetText = (row) => (row.base ? `${row.base} in ${row.richer}` : row.omics);

const GRID_COLUMNS = [
  numeric("Score", "score", fixed),
  column("Subsets", subsetText),
  column("Settings", (row) => row.settings, (count, row) => `${count} of ${row.settings_possible}`, "number"),
  column("Found by", (row) => row.found_by),
  column("Direct edge", (row) => row.direct_edge),
];
const wordColumn = (title, key) => column(title, (row) => row[key] || null);
const qColumn = (value) => column("q", value, (q) => html("span", { class: q != null && q <= LEVEL ? "found" : null }, brief(q)), "number");
const SIGNS = column("Signs", (row) => row.signs, (signs) => signs.replaceAll(/[()]/g, " ").replaceAll("-", "−"));
const WHEN = column("When", (row) => row.lag, (lag) => (lag ? "a step later" : "same visit"));
const INTERVAL = column("95% interval", (row) => row.low, (low, row) => `${brief(low)} to ${brief(row.high)}`, "number");
const weakestAssociation = (row) => row.links.find((link) => link.grade === "associated")?.association_q;
// A table's q is that of its own claim.
const RATES = { associations: (row) => (row.grade === "associated" ? row.association_q : row.set_q), leads: weakestAssociation };
const COLUMNS = {
  leads: [SIGNS, numeric("Subjects", "subjects")],
  associations: [
    wordColumn("Grade", "grade"),
    wordColumn("Set", "set"),
    numeric("Effect", "association_effect", brief),
    WHEN,
    wordColumn("Rests on", "rests_on"),
    column("Why not direct", (row) => row.why_not_direct, undefined, ""),
  ],
  chains: [
    wordColumn("Grade", "grade"),
    SIGNS,
    column("Shrinks", (row) => row.shrinks, yesNo),
    numeric("Subjects", "subjects"),
    numeric("Score", "score", fixed),
    numeric("Settings", "settings_share", percent),
    column("Found by", (row) => row.found_by || null),
    numeric("Known links", "known_links"),
  ],
  links: [
    numeric("p", "p", brief),
    numeric("Effect", "effect", brief),
    WHEN,
    wordColumn("Grade", "grade"),
    wordColumn("Rests on", "rests_on"),
    numeric("Subjects", "subjects"),
    column("Known", (row) => row.known, yesNo),
  ],
  events: [numeric("Effect", "effect", brief), INTERVAL, numeric("Subjects", "subjects")],
  differences: [
    wordColumn("Groups", "groups"),
    numeric("In the first", "first_effect", brief),
    numeric("In the second", "second_effect", brief),
    numeric("Difference", "difference", brief),
    INTERVAL,
    WHEN,
  ],
  unrollings: GRID_COLUMNS,
  deconfoundings: GRID_COLUMNS,
};

function compareBy({ value }, direction) {
  return (first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? a.localeCompare(b) : a - b);
  };
}

function buildTable(holder, rows, more, rate) {
  const columns = [
    column("Finding", describe, (words) => html("button", { class: "open" }, words), ""),
    rate === weakestAssociation ? column("q of the association", rate, brief, "number") : qColumn(rate),
    ...more.filter(({ value }) => rows.some((row) => value(row) !== undefined)),
  ];
  const searched = new Map(rows.map((row) => [row, row.nodes.flatMap((node) => [label(node), data.names[node]]).join("\n").toLowerCase()]));
  const state = { page: 0, by: null, direction: 1 };
  const restart = () => turn(-state.page);
  const distinct = (values) => [["", "all"], ...[...new Set(values)].filter(Boolean).map((one) => [one, one])];
  const search = html("input", { type: "search", placeholder: "Search names", "aria-label": "Search names", oninput: restart });
  const level = chooser("q", [["", "any"], ...[0.01, 0.05, 0.1, 0.25].map((q) => [q, `≤ ${q}`])], restart);
  const subsets = chooser("Subsets", distinct(rows.map(subsetText)), restart);
  const method = chooser("Found by", distinct(rows.flatMap((row) => row.found_by?.split(", "))), restart);
  const [body, count] = [html("tbody"), html("span", { role: "status" })];
  const [back, next] = [["Previous", -1], ["Next", 1]].map(([title, step]) => html("button", { onclick: () => turn(step) }, title));
  const heads = columns.map((one) => html("th", { class: one.kind }, html("button", { onclick: () => sortBy(one) }, one.title)));

  function sortBy(chosen) {
    state.direction = state.by === chosen ? -state.direction : 1;
    state.by = chosen;
    const order = state.direction > 0 ? "ascending" : "descending";
    heads.forEach((head, k) => head.setAttribute("aria-sort", columns[k] === chosen ? order : "none"));
    restart();
  }

  function turn(step) {
    const words = search.value.toLowerCase().split(/\s+/);
    const kept = rows.filter(
      (row) =>
        words.every((word) => searched.get(row).includes(word)) &&
        (!level.value || (rate(row) != null && rate(row) <= Number(level.value))) &&
        (!subsets.value || subsetText(row) === subsets.value) &&
        (!method.value || row.found_by.split(", ").includes(method.value)),
    );
    if (state.by) kept.sort(compareBy(state.by, state.direction));
    const first = (state.page += step) * PAGE;
    const page = kept.slice(first, first + PAGE);
    const cells = (row) => columns.map(({ value, show, kind }) => html("td", { class: kind }, show(value(row), row)));
    body.replaceChildren(...page.map((row) => html("tr", { onclick: () => openFinding(row) }, cells(row))));
    count.textContent = kept.length ? `${first + 1} to ${first + page.length} of ${kept.length}` : "None of the rows here match.";
    [back.disabled, next.disabled] = [!first, first + PAGE >= kept.length];
  }

  const filters = [level, subsets, method].filter((one) => one.options.length > 2).map((one) => one.labelled);
  holder.append(
    html("div", { class: "controls" }, search, filters),
    html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, heads)), body)),
    html("div", { class: "controls" }, back, next, count),
  );
  restart();
}

const rateIn = (name) => RATES[name] ?? ((row) => row.q);
for (const holder of document.querySelectorAll("[data-table]")) {
  const name = holder.dataset.table;
  buildTable(holder, data.tables[name], COLUMNS[name], rateIn(name));
}
for (const list of document.querySelectorAll("[data-top]")) {
  const open = (row) => (event) => (event.preventDefault(), openFinding(row));
  const rate = rateIn(list.dataset.top);
  const found = data.tables[list.dataset.top].filter((row) => rate(row) != null && rate(row) <= LEVEL).slice(0, 6);
  list.append(
    ...found.map((row) =>
      html("li", {}, html("a", { class: "open", href: "#", onclick: open(row) }, describe(row)), html("span", {}, `q ${brief(rate(row))}`)),
    ),
  );
}
