"use strict";
// The page's data, unpacked. Variables go by their positions.

const data = JSON.parse(document.getElementById("data").textContent);
const label = (variable) => data.labels[variable];
const kindOf = (variable) => data.kinds[data.layers[variable]];
const isLearned = (variable) => data.networked.includes(variable) && !["events", "outcomes"].includes(kindOf(variable).name);
const distinct = (values) => [...new Set(values)];
const isOfNetworks = (row) => row.table === "unrollings" || row.table === "deconfoundings";
const isGraded = (link) => Boolean(data.looks[link.claim].shape);

function records(packed = {}) {
  const columns = Object.entries(packed).map(([key, own]) => [key, own.words ? own.codes.map((code) => own.words[code] ?? null) : own]);
  return (columns[0]?.[1] ?? []).map((_, at) => Object.fromEntries(columns.map(([key, own]) => [key, own[at]])));
}

for (const [name, table] of Object.entries(data.tables)) {
  const steps = records(table.steps);
  table.rows = records(table.rows);
  table.rows.forEach((row, at) => {
    const links = row.steps?.map((step) => steps[step]) ?? [row];
    Object.assign(row, { table: name, address: `#finding/${name}/${at}`, links });
  });
}
const visits = records(data.visits);
const windows = records(data.windows);
const subjects = distinct(visits.map((visit) => visit.subject));

function describe(row) {
  const names = row.nodes.map((node, at) => (!at && row.comparison) || label(node));
  return row.confounder ? `${names[1]} explains ${names[0]} → ${names[2]}` : names.join(" → ");
}

// A variable's "deviations" or "measured" values by visit, or its "levels" by subject.
function valuesOf(variable, kind) {
  const packed = data.points?.values[variable]?.[kind];
  if (!packed) return null;
  const [places, values] = [kind === "levels" ? null : data.points.sampled[data.layers[variable]], []];
  packed.codes.forEach((code, at) => (values[places?.[at] ?? at] = code < 0 ? undefined : packed.low + code * packed.step));
  return values;
}

// A setting's edges in one subset. Undefined if that experiment failed or was not run.
function edgesOf(setting, subset) {
  const network = data.networks[setting.networks[subset]];
  if (network && !network.edges) {
    const size = data.networked.length;
    let at = 0;
    network.edges = network.gaps.map((gap, k) => {
      at += gap;
      const [source, target] = [Math.floor(at / size) % size, at % size].map((end) => data.networked[end]);
      return { lag: Math.floor(at / size ** 2), source, target, support: network.support[k], weight: network.weight[k] };
    });
  }
  return network?.edges;
}

// That of the better supported of an edge's two lags.
function supportIn(edges, source, target) {
  const own = (edges ?? []).filter((edge) => edge.source === source && edge.target === target);
  return own.length ? Math.max(...own.map((edge) => edge.support)) : null;
}

const assigned = new Map(data.tables.effects?.rows.filter((row) => row.found && row.level === "present").map((row) => [row.nodes.join(), row.effect]));
const isContrary = (link) => link.claim && !link.cause && isGraded(link) && link.claim_effect * assigned.get(link.nodes.join()) < 0;

// What each link does, as in "raises, lowers".
function signsOf(row) {
  if (row.groups) return `${brief(row.first_effect)} vs ${brief(row.second_effect)} in ${row.groups}`;
  const signs = row.signs?.match(/[+-]/g).map((sign) => sign === "+") ?? [row.claim_effect > 0];
  const isCause = row.cause ? row.basis !== "observed" : row.claim !== "associated";
  return signs.map((up) => (isCause ? (up ? "raises" : "lowers") : up ? "goes with more" : "goes with less")).join(", ");
}

const labelOfName = new Map(data.names.map((name, at) => [name, label(at)]));
const whyNotDirect = (row) =>
  row.why_not_direct?.replace(/^(explained by (?:the past of )?)(.*)/s, (_, start, name) => start + (labelOfName.get(name) ?? name)) ||
  null;

// The visits at which a variable was not detected.
const zerosOf = (variable) => new Set(data.points.values[variable].zeros.map((at) => data.points.sampled[data.layers[variable]][at]));
