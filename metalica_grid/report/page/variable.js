// One variable, opened: everything that the page knows of it.

const [MOST_EDGES_LISTED, MOST_LOOKED_UP] = [30, 12];

// Its edges in the largest subset whose networks give it any, with those that most settings have first.
function learnedEdges(variable) {
  for (const subset of data.subsets.toSorted((a, b) => b.length - a.length)) {
    const edges = new Map();
    for (const { source, target, lag, support } of data.settings.flatMap((setting) => edgesOf(setting, subset) ?? [])) {
      if ((source === variable) === (target === variable)) continue;
      const key = `${source} ${target} ${lag}`;
      if (!edges.has(key)) edges.set(key, { nodes: [source, target], lag, supports: [] });
      edges.get(key).supports.push(support);
    }
    if (edges.size) return edgesTable([...edges.values()], subset, variable);
  }
  return null;
}

function edgesTable(edges, subset, variable) {
  const settings = data.settings.filter((setting) => subset in setting.networks).length;
  const mean = ({ supports }) => supports.reduce((a, b) => a + b) / settings;
  const rows = edges.toSorted((a, b) => mean(b) - mean(a)).slice(0, MOST_EDGES_LISTED);
  const line = (tag, ...cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  const table = html(
    "table",
    { "data-save": `edges ${label(variable)}` },
    html("thead", {}, line("th", "Edge", "When", "Mean support", "Settings")),
    html(
      "tbody",
      {},
      rows.map((edge) =>
        line(
          "td",
          separated(edge.nodes.map(variableLink), " → "),
          when(edge.lag),
          fixed(mean(edge)),
          `${edge.supports.length} of ${settings}`,
        ),
      ),
    ),
  );
  const cut = rows.length < edges.length && ` These are the best ${rows.length}.`;
  return folded(
    `${counted(edges.length, "edge")} in the networks of ${subset}`,
    help("Edges have no q, and noise gives them too.", cut, someSettings()),
    html("div", { class: "scroll" }, table),
    savable(table),
  );
}

const folded = (title, ...children) => html("details", {}, html("summary", {}, html("h3", {}, title)), children);

function variableView(variable) {
  const tables = Object.entries(data.tables).map(([name, { rows }]) => {
    const own = rows.filter((row) => row.nodes.includes(variable));
    return { name, own, found: own.filter((row) => row.found).length, title: document.querySelector(`#${name} [data-title]`).dataset.title };
  });
  const [found, others] = [true, false].map((wanted) => tables.filter((one) => one.own.length && one.found > 0 === wanted));
  const [tests, table] = [data.tested?.[variable], ({ name, own }) => tableOf(name, own, { searchable: false, of: label(variable) })];
  const outcome = found.length
    ? `${found.map((one) => `${one.title}: ${whole(one.found)}${data.tables[one.name].allFound ? "" : " or more"}`).join(". ")}.`
    : "Nothing was found.";
  return [
    html("h2", {}, label(variable)),
    help(`Layer: ${kindOf(variable).name}.`, label(variable) !== data.names[variable] && ` In the data: ${data.names[variable]}`),
    html(
      "p",
      {},
      separated(
        [tests != null && `It was tested in ${counted(tests, "link")}. ${outcome}`, ...(data.remarks[variable] ?? [])].filter(Boolean),
        " ",
      ),
    ),
    found.map((one) => [html("h3", {}, one.title), table(one)]),
    meansOf(variable),
    tests != null && data.points && !events.includes(variable) && [html("h3", {}, "Over time"), timeCourses(variable)],
    others.map((one) =>
      folded(
        `${one.title}: ${counted(one.own.length, "row")}, ${one.own.some((row) => row.rate != null) ? "not found" : "with no q"}`,
        table(one),
      ),
    ),
    learnedEdges(variable),
  ];
}

// The findings that hold a variable of each of several names.
function findingsWith(terms) {
  const holds = (row) => terms.every(({ found }) => row.nodes.some((node) => found.includes(node)));
  const every = Object.values(data.tables).flatMap((table) => table.rows.filter(holds)).sort((a, b) => a.nodes.length - b.nodes.length || Boolean(b.cause) - Boolean(a.cause));
  const found = every.filter((row) => row.found);
  const about = (row) => [row.found && (row.signs || row.claim) && signsOf(row), row.rate != null && `q ${brief(row.rate)}`].filter(Boolean).join(", ");
  const links = (found.length ? found : every).slice(0, MOST_LOOKED_UP).map((row) => [html("a", { href: row.address }, describe(row)), about(row) && ` (${about(row)})`]);
  if (!every.length) return "No row of this page has both. ";
  return [found.length ? `${counted(found.length, "finding")} with both: ` : "Tested, but not found: ", separated(links, "; "), ". "];
}

function buildLookUp(input, answer) {
  input.addEventListener("input", () => {
    const terms = termsOf(input.value);
    refill(answer, terms.length > 1 && findingsWith(terms), terms.map((term) => matchesInWords(term, MOST_LOOKED_UP)));
  });
  input.addEventListener("keydown", ({ key }) => {
    const [term, other] = key === "Enter" ? termsOf(input.value) : [];
    if (term?.isMeant && !other) setTimeout(() => show(`#variable/${term.found[0]}`)); // or this key would also press Close
  });
}
