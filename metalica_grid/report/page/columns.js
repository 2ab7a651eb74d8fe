// What each table of findings shows, and what it can be filtered by.

const column = (title, value, show = (one) => one ?? "–", kind = "short") => ({ title, value, show, kind });
// A number is always that of the column `key`, in the saved table and in the run's own file.
const numeric = (title, key, show = brief, has = () => true) => ({ ...column(title, (row) => (has(row) ? row[key] : null), show, "number"), key });
const worded = (title, key, kind) => column(title, (row) => row[key] || null, undefined, kind);
const yesNo = (value) => (value == null ? "–" : value ? "yes" : "no");
const subsetsOf = (row) => (isOfNetworks(row) ? `${row.base} in ${row.richer}` : row.omics);

// It is bold if it is the q by which its row was found.
const rate = (title = "q", key = "q", has = undefined) =>
  numeric(title, key, (q, row) => html("span", { class: row.found && q != null && q === row.rate ? "found" : null }, brief(q)), has);
const [GRADE, SUBJECTS, EFFECT] = [worded("Grade", "grade"), numeric("Subjects", "subjects", String), numeric("Effect", "effect")];
const RESTS_ON = worded("Rests on", "rests_on");
const WHY = column("Why not direct", whyNotDirect, undefined, "prose");
const SIGNS = column(
  "Signs",
  (row) => row.signs,
  (signs) => signs.replaceAll(/[()]/g, " ").replaceAll("-", "−"),
);
const WHEN = column("When", (row) => row.lag, when);
const INTERVAL = numeric("95% interval", "low", (low, row) => (low == null ? "–" : `${brief(low)} to ${brief(row.high)}`));
const inSet = (row) => row.grade === "one of a set";
const WEAKER = [
  rate("Association q", "association_q"),
  numeric("Association effect", "association_effect"),
  column("Set", (row) => (inSet(row) ? row.set : null)),
  rate("Set q", "set_q", inSet),
];
const CONTRARY = column("Total effect", (row) => (isContrary(row) ? "has the opposite sign" : null));
const GRID = [
  rate(),
  numeric("Score", "score", fixed),
  column("Subsets", subsetsOf),
  numeric("Settings", "settings", (count, row) => `${count} of ${row.settings_possible}`),
  worded("Found by", "found_by"),
  worded("Direct edge", "direct_edge"),
];
const weakLink = (row) => row.links.find((link) => ["associated", "known", "suggested"].includes(link.claim));
const STEP_RATES = [1, 2, 3, 4].map((step) => numeric(`Step ${step} q`, `q_${step}`));

const COLUMNS = {
  chains: [
    rate(),
    GRADE,
    SIGNS,
    numeric("Total effect", "total_effect"),
    numeric("Share carried", "share", percent),
    // Chains that were chosen from noise tend to shrink too.
    column("Shrinks", (row) => (row.found && row.grade === "direct" ? row.shrinks : null), yesNo),
    SUBJECTS,
    numeric("Score", "score", fixed),
    numeric("Settings", "settings_share", percent),
    worded("Found by", "found_by"),
    numeric("Known links", "known_links", String),
  ],
  effects: [
    rate(),
    EFFECT,
    INTERVAL,
    worded("Measured as", "quantity", "prose"),
    numeric("Fold change", "fold"),
    numeric("Its interval", "fold_low", (low, row) => (low == null ? "–" : `${brief(low)} to ${brief(row.fold_high)}`)),
    worded("Against", "versus"),
    worded("Basis", "basis"),
    SUBJECTS,
    worded("Route behind it", "route"),
    worded("Doubt", "reason", "prose"),
  ],
  links: [rate(), EFFECT, INTERVAL, WHEN, GRADE, RESTS_ON, SUBJECTS, column("Known", (row) => row.known, yesNo), CONTRARY],
  differences: [
    rate(),
    worded("Groups", "groups"),
    numeric("In the first", "first_effect"),
    numeric("In the second", "second_effect"),
    numeric("Difference", "difference"),
    INTERVAL,
    WHEN,
  ],
  leads: [
    numeric("Chance that it is real", "chance", percent),
    column("Weakest step", (row) => weakLink(row) && `${describe(weakLink(row))} (${weakLink(row).claim})`, undefined, "prose"),
    ...STEP_RATES,
    SIGNS,
    EFFECT,
    numeric("Total effect", "total_effect"),
    worded("Its ends", "ends"),
    SUBJECTS,
  ],
  associations: [GRADE, ...WEAKER, WHEN, RESTS_ON, WHY, CONTRARY],
  measured: [numeric("Share of the gene", "share", percent), numeric("q as a direct link", "q")],
  smaller: [GRADE, worded("Subset", "omics"), rate("q as a direct link"), numeric("Direct effect", "effect"), ...WEAKER, WHEN, WHY, CONTRARY],
  mechanisms: [
    worded("Kind", "kind"),
    worded("Taxon to compound", "link_grade"),
    rate("Link q", "link_q"),
    numeric("Link effect", "link_effect"),
    worded("First step", "step_1"),
    worded("Second step", "step_2"),
    worded("Note", "note", "prose"),
  ],
  unrollings: GRID,
  deconfoundings: GRID,
};

// Each gives a row's values. One that would offer no choice is not shown.
const FILTERS = {
  Cause: (row) => [row.comparison],
  Direction: (row) => [row.claim && row.found && (row.claim_effect > 0 ? "up" : "down")],
  Source: (row) => [["leads", "mechanisms"].includes(row.table) && label(row.nodes[0])],
  Against: (row) => [row.versus],
  Layers: (row) => [row.claim && row.nodes.map((node) => kindOf(node).name).join(" → ")],
  Grade: (row) => [row.table !== "links" && row.grade],
  Groups: (row) => [row.groups],
  Kind: (row) => [row.kind],
  Subsets: (row) => [subsetsOf(row)],
  "Found by": (row) => row.found_by?.split(", ") ?? [],
};

// Those that the page adds to the columns of the run's own CSV file.
const ADDED = ["nodes", "steps", "found", "rate", "claim", "claim_effect", "claim_q", "base_best", "comparison", "route", "quantity"];
