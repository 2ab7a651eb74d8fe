// Finding variables by name, as people type them: "E. coli", "Escherichia_coli" or "PWY-4041".

// Letters and numbers part into words, and numbers lose their leading zeros.
const wordsOf = (name) => (name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/\p{L}+|\d+/gu) ?? []).map((word) => word.replace(/^0+(?=\d)/, ""));
const spellings = data.names.map((name, at) => [name, label(at)].map((one) => ({ typed: one.toLowerCase(), words: wordsOf(one).join(" ") })));

// Only the closest kind of match counts, and all its words lie within one name.
function variablesCalled(query) {
  const [typed, words] = [query.trim().toLowerCase(), wordsOf(query)];
  const starts = words.map((word) => (/\d/.test(word) ? word : `${word}\\S*`));
  const patterns = [`^${words.join(" ")}$`, `(^| )${starts.join(" ")}( |$)`, `(^| )${starts.join(" (\\S+ )*")}( |$)`, words.join(" ?")];
  const tests = [
    (one) => one.typed === typed,
    ...(words.length ? patterns : []).map((pattern) => new RegExp(pattern)).map((pattern) => (one) => pattern.test(one.words)),
  ];
  for (const [closeness, test] of tests.entries()) {
    const found = spellings.flatMap((own, at) => (own.some(test) ? [at] : []));
    if (found.length) return { query, found, exact: closeness < 2 && found.length === 1 };
  }
  return { query, found: [] };
}

// "a, b" and "a → b" ask for both, unless a variable has that very name.
function termsOf(query) {
  if (!query.trim()) return [];
  const [one, parts] = [variablesCalled(query), query.split(/→|-?>|,|;| explains /).filter((part) => part.trim())];
  const several = parts.map(variablesCalled);
  return parts.length < 2 || one.exact || (one.found.length && several.some(({ found }) => !found.length)) ? [one] : several;
}

function matchesInWords({ query, found, exact }, most) {
  if (!found.length) return `No variable is called “${query.trim()}”. `;
  const start = exact ? "Everything about " : `“${query.trim()}” partly matches ${counted(found.length, "name")}: `;
  return [start, separated(found.slice(0, most).map(variableLink), "; "), found.length > most ? ` and ${whole(found.length - most)} more. ` : ". "];
}
