// One variable, opened: everything that the page knows of it.

const MOST_EDGES_LISTED = 30;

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
    if (edges.size) return edgesTable([...edges.values()], subset);
  }
  return null;
}

function edgesTable(edges, subset) {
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
    { "data-save": "edges" },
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
    return { name, own, found: own.filter((row) => row.found).length, title: document.querySelector(`#${name} h2`).dataset.title };
  });
  const [found, others] = [true, false].map((wanted) => tables.filter((one) => one.own.length && one.found > 0 === wanted));
  const [tests, table] = [data.tested?.[variable], ({ name, own }) => tableOf(name, own, { searchable: false })];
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

function buildLookUp(input, answer) {
  input.addEventListener("input", () => refill(answer, input.value.trim() && matchesInWords(variablesCalled(input.value), 12)));
  input.addEventListener("keydown", ({ key }) => {
    const found = key === "Enter" && input.value.trim() ? variablesCalled(input.value).found : [];
    if (found.length === 1) setTimeout(() => show(`#variable/${found[0]}`)); // or this key would also press Close
  });
}
