// What each table of findings shows, and what it can be filtered by.

const column = (title, value, show = (one) => one ?? "–", kind = "short") => ({ title, value, show, kind });
const numeric = (title, key, show = brief) => column(title, (row) => row[key], show, "number");
const worded = (title, key, kind) => column(title, (row) => row[key] || null, undefined, kind);
const yesNo = (value) => (value == null ? "–" : value ? "yes" : "no");
const subsetsOf = (row) => (isOfNetworks(row) ? `${row.base} in ${row.richer}` : row.omics);

const rate = (title = "q") =>
  numeric(title, "rate", (q, row) => html("span", { class: row.found && q != null ? "found" : null }, brief(q)));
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
const CLAIMED = column("Effect", (row) => row.claim_effect, brief, "number");
const GRID = [
  rate(),
  numeric("Score", "score", fixed),
  column("Subsets", subsetsOf),
  numeric("Settings", "settings", (count, row) => `${count} of ${row.settings_possible}`),
  worded("Found by", "found_by"),
  worded("Direct edge", "direct_edge"),
];
const weakLink = (row) => row.links.find((link) => ["associated", "known", "suggested"].includes(link.claim));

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
    worded("Against", "versus"),
    numeric("Fold change", "fold"),
    EFFECT,
    INTERVAL,
    worded("Basis", "basis"),
    SUBJECTS,
    worded("Route", "route"),
    worded("Doubt", "reason", "prose"),
  ],
  links: [rate(), EFFECT, INTERVAL, WHEN, GRADE, RESTS_ON, SUBJECTS, column("Known", (row) => row.known, yesNo)],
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
    numeric("Chance", "chance", percent),
    column("Weakest step", (row) => weakLink(row) && `${describe(weakLink(row))} (${weakLink(row).claim})`, undefined, "prose"),
    column("Its q", (row) => weakLink(row)?.claim_q, brief, "number"),
    SIGNS,
    worded("Its ends", "ends"),
    SUBJECTS,
  ],
  associations: [rate(), GRADE, worded("Set", "set"), CLAIMED, WHEN, RESTS_ON, WHY],
  measured: [numeric("Share of the gene", "share", percent), numeric("q as a direct link", "q")],
  smaller: [rate(), GRADE, worded("Subset", "omics"), CLAIMED, WHEN, RESTS_ON, WHY],
  mechanisms: [
    worded("Kind", "kind"),
    worded("Taxon to compound", "link_grade"),
    rate("Its q"),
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
  Against: (row) => [row.versus],
  Layers: (row) => [row.claim && row.nodes.map((node) => kindOf(node).name).join(" → ")],
  Grade: (row) => [row.table !== "links" && row.grade],
  Groups: (row) => [row.groups],
  Kind: (row) => [row.kind],
  Subsets: (row) => [subsetsOf(row)],
  "Found by": (row) => row.found_by?.split(", ") ?? [],
};

// Those that the page adds to the columns of the run's own CSV file.
const ADDED = ["nodes", "steps", "found", "rate", "claim", "claim_effect", "claim_q", "base_best", "comparison", "route"];
