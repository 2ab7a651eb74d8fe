// Finding variables by name, as people type them: "E. coli", "Escherichia_coli" or "PWY-4041".

const GREEK = { α: "alpha", β: "beta", γ: "gamma", δ: "delta", ω: "omega" };

// Letters and numbers part into words. Prefixes, accents and leading zeros go, and an acid is its salt.
function wordsOf(name) {
  const plain = name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}|\b[a-z]__|^ec[:_ ]+(?=\d)/gu, "");
  const spelled = plain.replace(/[αβγδω]/g, (letter) => ` ${GREEK[letter]} `).replace(/ic[ _]acid/g, "ate");
  return (spelled.match(/\p{L}+|\d+/gu) ?? []).map((word) => word.replace(/^0+(?=\d)/, ""));
}
const spellings = data.names.map((name, at) =>
  [label(at), name].map((one) => ({ typed: one.toLowerCase(), words: wordsOf(one).join(" ") })),
);
const variablesWhere = (test) => spellings.flatMap((own, at) => (own.some(test) ? [at] : []));

// These words in a row. Those that are `short` may be only the start of a word.
const inARow = (words, short) =>
  new RegExp(`(^| )${words.map((word) => (short(word) && !/\d/.test(word) ? `${word}\\S*` : word)).join(" ")}( |$)`);

// Only the closest kind of match counts, and all its words lie within one name.
function variablesCalled(query) {
  const [typed, words, isInitial] = [query.trim().toLowerCase(), wordsOf(query), (word) => word.length === 1];
  const inTurn = [inARow(words, isInitial), inARow(words, () => true), inARow([typed[0], typed.slice(1)].flatMap(wordsOf), isInitial)];
  const parts = typed.split(/\s+/).map((part) => inARow(wordsOf(part), isInitial));
  const tests = [
    (one) => one.typed === typed,
    (one) => one.words === words.join(" "),
    ...inTurn.map((pattern) => (one) => pattern.test(one.words)),
    (one, isName) => !isName && parts.every((pattern) => pattern.test(one.words)), // in any order, but not all over a lineage
  ];
  for (const [closeness, test] of tests.slice(0, words.length ? undefined : 1).entries()) {
    const found = variablesWhere(test);
    if (!found.length) continue;
    // "acetate" is a part of "methylimidazole acetate", but does not mean it.
    const isMeant = found.length === 1 && (closeness < 2 || spellings[found[0]].some((one) => one.words.startsWith(words[0])));
    return { query, found, isMeant, exact: closeness < 2 && found.length === 1 };
  }
  // An acid without that word, a genus with "spp.", and a compound with its handedness or its metal.
  const plainer = typed.replace(/ic$/, "ate").replace(/[ _](spp?|species)\.?$/, "").replace(/^(dl|[dl]|sodium|potassium|calcium)[- ]/, "");
  const other = plainer && plainer !== typed && variablesCalled(plainer);
  if (other && other.found.length) return { ...other, query };
  return { query, found: [], similar: variablesWhere((one) => one.typed.includes(typed)) };
}

// As in "Roseburia butyrate". The longest first name that leaves a second one wins.
function twoNames(query) {
  const words = query.trim().split(/\s+/);
  const cuts = words.slice(1, 8).map((_, at) => [words.slice(0, at + 1), words.slice(at + 1)].map((own) => own.join(" ")));
  const areNames = (cut) => cut.every((part) => /\p{L}{2}/u.test(part) && variablesCalled(part).found.length);
  return cuts.findLast(areNames)?.map(variablesCalled);
}

// "a, b" and "a → b" ask for both, unless a variable has that very name.
function termsOf(query) {
  if (!query.trim()) return [];
  const [one, parts] = [variablesCalled(query), query.split(/→|-?>|,|;| explains | and /).filter((part) => part.trim())];
  if (parts.length < 2 && !one.found.length) return twoNames(query) ?? [one];
  const several = parts.map(variablesCalled);
  return parts.length < 2 || one.exact || (one.found.length && several.some(({ found }) => !found.length)) ? [one] : several;
}

function matchesInWords({ query, found, exact, similar }, most) {
  const [typed, named] = [`“${query.trim()}”`, similar ?? found];
  const rest = html("span", {}, " ", button(`and ${whole(named.length - most)} more`, showRest));
  function showRest() {
    refill(rest, named.slice(most).map((one) => ["; ", variableLink(one)])).querySelector("a").focus();
  }
  const links = named.length > 0 && [separated(named.slice(0, most).map(variableLink), "; "), named.length > most && rest, ". "];
  if (similar) return [`No variable is called ${typed}. `, links && ["Those letters occur in ", links]];
  return [exact ? "See everything about " : `${typed} partly matches ${counted(found.length, "name")}, which you can open: `, links];
}
