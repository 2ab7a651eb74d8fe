// The tables of findings, to search, sort, filter, print and save.

const [PAGE, MOST_PRINTED, MOST_IN_A_FOREST] = [15, 300, 25];

function compareBy({ value }, direction) {
  return (first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  };
}

function whatIsHere({ whole: isWhole, allFound, file, rows }) {
  if (isWhole) return "";
  const held =
    allFound && rows.some((row) => row.found)
      ? "all that was found, but only the best of the rest"
      : `only the best ${counted(rows.length, "row")}`;
  return `This page holds ${held}, so a search may miss rows that are in ${file}.`;
}

function filtersFor(rows, onchange) {
  const filters = Object.entries(FILTERS).map(([title, values]) => {
    const choices = distinct(rows.flatMap(values)).filter(Boolean);
    const select = chooser(title, [["", "all"], ...choices.map((one) => [one, one])], onchange);
    return Object.assign(select, { keeps: (row) => !select.value || values(row).includes(select.value), offers: choices.length > 1 });
  });
  const mixed = distinct(rows.map((row) => row.found)).length > 1;
  const levels = [0.01, 0.05, 0.1, 0.25].map((q) => [q, `q ≤ ${q}`]);
  const level = chooser("Show", [...(mixed ? [["found", "what was found"]] : []), ["", "all rows"], ...levels], onchange);
  level.selectedIndex = 0;
  level.keeps = (row) => (level.value === "found" ? row.found : !level.value || (row.rate != null && row.rate <= Number(level.value)));
  level.offers = mixed || rows.some((row) => row.rate != null);
  return [level, filters];
}

function tableOf(name, rows, { searchable = true, of = "" } = {}) {
  const table = data.tables[name];
  const columns = [
    column("Finding", describe, (words, row) => html("a", { href: row.address }, words), "prose"),
    ...COLUMNS[name].filter(({ value }) => rows.some((row) => value(row) != null)),
  ];
  const state = { page: 0, by: null, direction: 1, kept: rows };
  const search = html("input", { type: "search", placeholder: "Search names", "aria-label": "Search names", oninput: filter });
  const [level, filters] = filtersFor(rows, filter);
  const [body, count, said, plot] = [html("tbody"), html("span", { role: "status" }), help(), html("div")];
  const [back, next] = [
    ["Previous", -1],
    ["Next", 1],
  ].map(([title, step]) => button(title, () => ((state.page += step), redraw())));
  const heads = columns.map((one) =>
    html(
      "th",
      { class: one.kind, "data-key": one.key },
      button(one.title, () => sortBy(one)),
    ),
  );

  function sortBy(chosen) {
    state.direction = state.by === chosen ? -state.direction : 1;
    state.by = chosen;
    const order = state.direction > 0 ? "ascending" : "descending";
    heads.forEach((head, k) => head.setAttribute("aria-sort", columns[k] === chosen ? order : "none"));
    filter();
  }

  function filter() {
    const terms = termsOf(search.value);
    const wanted = terms.map(({ found }) => new Set(found));
    const matching = rows.filter(
      (row) => wanted.every((own) => row.nodes.some((node) => own.has(node))) && filters.every((one) => one.keeps(row)),
    );
    Object.assign(state, { page: 0, kept: matching.filter(level.keeps) });
    if (state.by) state.kept.sort(compareBy(state.by, state.direction));
    const others = level.value === "found" && matching.length - state.kept.length;
    refill(
      said,
      terms.map((term) => matchesInWords(term, 4)),
      others > 0 && `“All rows” adds ${whole(others)} that ${others === 1 ? "was" : "were"} not found. `,
      (terms.length > 0 || !searchable || !state.kept.length || !table.allFound || level.value !== "found") && whatIsHere(table),
    );
    // Noise gets no figure, unless it is asked for.
    const drawn =
      state.kept.some((row) => row.found) || terms.length ? state.kept.filter((row) => row.low != null).slice(0, MOST_IN_A_FOREST) : [];
    const which =
      drawn.length < state.kept.length
        ? `The table's first ${counted(drawn.length, "row")}. Search, filter or sort it to choose others.`
        : "The table's rows.";
    refill(
      plot,
      ["links", "effects", "differences"].includes(name) && drawn.length > 0 && forestOf(name, drawn, which, of),
      name === "effects" && searchable && drawn.length > 0 && treatmentFigures(state.kept),
    );
    redraw();
  }

  function redraw() {
    const { kept } = state;
    const [first, size] = printing ? [0, MOST_PRINTED] : [state.page * PAGE, PAGE];
    const page = kept.slice(first, first + size);
    const cells = (row) => columns.map(({ value, show, kind }) => html("td", { class: kind }, show(value(row), row)));
    refill(
      body,
      page.map((row) => html("tr", { "data-address": row.address }, cells(row))),
    );
    const range = page.length < kept.length ? `${whole(first + 1)} to ${whole(first + page.length)} of ` : "";
    const [up, down] = ["up", "down"].map((way) => kept.filter((row) => FILTERS.Direction(row)[0] === way).length);
    const ways = name === "effects" && up + down > 0 ? ` (found: ${whole(up)} up, ${whole(down)} down)` : "";
    count.textContent = kept.length ? range + counted(kept.length, "row") + ways : "No row matches.";
    [back.disabled, next.disabled, save.disabled] = [!first, first + PAGE >= kept.length, !kept.length];
  }

  const keys = table.order.filter((key) => !ADDED.includes(key));
  const lines = () => [["finding", ...keys], ...state.kept.map((row) => [describe(row), ...keys.map((key) => row[key])])];
  const save = button("Save as CSV", () => saveCsv([name, of, search.value, ...[level, ...filters].map((one) => one.offers && one.value)].filter(Boolean).join(" "), lines()));
  // The buttons stand above the rows, and so stay in place when a page is shorter or longer.
  const node = html(
    "div",
    { class: "follows", "data-table": name },
    html(
      "div",
      { class: "controls" },
      searchable && search,
      [level, ...filters].filter((one) => one.offers).map((one) => one.labelled),
    ),
    html("div", { class: "controls" }, rows.length > PAGE && [back, next], count, save),
    said,
    html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, heads)), body)),
    plot,
  );
  filter();
  return Object.assign(node, { redraw });
}
