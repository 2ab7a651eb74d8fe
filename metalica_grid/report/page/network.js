// One experiment's network: the previous visit on the left of a ring, and this one on the right.

const [MOST_PLACES, MOST_PLACES_ON_PAPER] = [150, 40];
const MOST_LINES = 400;
const BANDS = ["#f6e7a1", "#c9d0d6"]; // by lag

// The best supported edges whose ends fit around the ring, and the variables of each slice.
function fitting(edges) {
  const [now, before, kept] = [new Set(), new Set(), []];
  for (const edge of edges.toSorted((a, b) => b.support - a.support || Math.abs(b.weight) - Math.abs(a.weight))) {
    if (now.size + before.size >= (printing ? MOST_PLACES_ON_PAPER : MOST_PLACES) || kept.length >= MOST_LINES) break;
    (edge.lag ? before : now).add(edge.source);
    now.add(edge.target);
    kept.push(edge);
  }
  const layers = ["clinical", "taxa", "genes", "metabolites"];
  const byLayer = (a, b) =>
    layers.indexOf(data.layers[a]) - layers.indexOf(data.layers[b]) || data.layers[a].localeCompare(data.layers[b]) || a - b;
  return [kept, [now, before].map((slice) => [...slice].sort(byLayer))];
}

function ring(every, picked, select, width) {
  const [edges, slices] = fitting(every);
  const places = slices[0].length + slices[1].length;
  const radius = Math.max(Math.min(230, 100 + 4 * places, width / 5), (printing ? 5 : 2.3) * places);
  const step = Math.min((2 * Math.PI) / (places + 8), 0.3);
  const angleOf = (lag, k) => (k - (slices[lag].length - 1) / 2) * step * (lag ? -1 : 1) + lag * Math.PI;
  const at = (angle, reach) => [reach * Math.cos(angle), reach * Math.sin(angle)];
  const place = (lag, variable) => at(angleOf(lag, slices[lag].indexOf(variable)), radius);
  const sizes = edges.map((edge) => Math.abs(edge.weight)).sort((a, b) => a - b);
  const heavy = sizes[Math.floor(0.9 * sizes.length)] || 1;
  const lines = edges.toReversed().map((edge) => {
    const ends = [place(edge.lag, edge.source), place(0, edge.target)];
    const via = [0, 1].map((k) => 0.2 * (ends[0][k] + ends[1][k]));
    const width = 0.7 + 3 * Math.min(Math.abs(edge.weight) / heavy, 1);
    const line = arrow(ends[0], via, ends[1], { colour: signColour(edge.weight), width, opacity: Math.max(edge.support, 0.1), gap: 7 });
    line.append(svg("title", {}, `${label(edge.source)} → ${label(edge.target)}: support ${fixed(edge.support)}, weight ${edge.weight}`));
    return fill(line, { class: "edge" }, []);
  });
  const nodes = slices.map((slice, lag) =>
    slice.map((variable, k) => {
      const angle = angleOf(lag, k);
      const flipped = Math.cos(angle) < 0;
      const transform = `translate(${at(angle, radius + 16)}) rotate(${(angle * 180) / Math.PI + 180 * flipped})`;
      return svg(
        "g",
        pressable(label(variable), () => select(variable), variable === picked ? { "font-weight": 700, "aria-current": true } : {}),
        svg("title", {}, data.names[variable]),
        marker(kindOf(variable).shape, ...at(angle, radius), 5),
        variable === picked && marker("circle", ...at(angle, radius), 10, false),
        text(0, 0, !printing && step * radius < 2 * LINE ? label(variable) : wrap(label(variable), 260), {
          transform,
          anchor: flipped ? "end" : "start",
        }),
      );
    }),
  );
  const bands = slices.map((slice, lag) => {
    const [from, to] = [-0.6, slice.length - 0.4].map((k) => at(angleOf(lag, k), radius));
    const d = `M${from} A${radius},${radius} 0 ${Number(slice.length * step > Math.PI)} ${1 - lag} ${to}`;
    return slice.length > 0 && svg("path", { d, fill: "none", stroke: BANDS[lag], "stroke-width": 20 });
  });
  const line = (sign) => arrow([-11, 0], [0, 0], [13, 0], { colour: signColour(sign) });
  const keys = [
    [swatch(BANDS[1]), "previous visit"],
    [swatch(BANDS[0]), "this visit"],
    ...distinct(slices.flat().map(kindOf)).map(({ shape, name }) => [marker(shape, 0, 0, 5.5), name]),
    [line(1), "positive"],
    [line(-1), "negative"],
    [null, "wider: more weight"],
    [null, "fainter: less support"],
    ...(edges.length < every.length ? [[null, `the best ${edges.length} of ${whole(every.length)} edges`]] : []),
  ];
  const drawn = picture("Network", bands, lines, nodes);
  const box = drawn.viewBox.baseVal;
  return picture("Network", [...drawn.children].slice(1), legend(keys, box.x + 6, box.y + box.height + 14, Math.max(box.width, width / 2)));
}

function buildNetwork(holder) {
  const pairs = (values) => distinct(values).map((one) => [one, one]);
  const method = chooser("Method", pairs(data.settings.map((one) => one.method)), redraw);
  const setting = chooser("Setting", [], redraw);
  const subset = chooser("Subset", pairs(data.subsets), redraw);
  const variables = data.networked
    .filter(isLearned)
    .map((at) => [at, label(at)])
    .sort((a, b) => a[1].localeCompare(b[1]));
  const focus = chooser("Variable", [["", "all"], ...variables], redraw);
  const least = html("input", {
    type: "range",
    min: data.minSupport,
    max: 1,
    step: "any",
    value: Math.max(0.5, data.minSupport),
    oninput: redraw,
  });
  const [shownLeast, panel] = [html("output"), html("div")];
  subset.value = data.subsets.toSorted((a, b) => b.length - a.length)[0];

  function select(variable) {
    focus.value = focus.value === String(variable) ? "" : variable;
    redraw();
    (panel.querySelector("[aria-current]") ?? focus).focus({ preventScroll: true });
    holder.scrollIntoView(); // the new ring is of another size
  }

  function redraw() {
    setting.offer(data.settings.flatMap((one, at) => (one.method === method.value ? [[at, one.title.slice(one.method.length + 2)]] : [])));
    const threshold = Math.round(100 * least.value) / 100;
    shownLeast.textContent = fixed(threshold);
    const all = edgesOf(data.settings[setting.value], subset.value);
    const edges = (all ?? []).filter(
      ({ source, target, support }) =>
        source !== target && support >= threshold && (!focus.value || [source, target].includes(Number(focus.value))),
    );
    const [[kept], picked] = [fitting(edges), focus.value ? Number(focus.value) : null];
    const count =
      kept.length < edges.length
        ? `The best ${kept.length} of ${whole(edges.length)} edges fit. Raise the support, or select a variable.`
        : `${counted(edges.length, "edge")}.`;
    refill(
      panel,
      html(
        "p",
        { class: "help", role: "status" },
        all ? count : "This experiment gave no network.",
        focus.value && [" Everything about ", variableLink(focus.value), "."],
      ),
      edges.length > 0 &&
        figure(`network ${data.settings[setting.value].title} ${subset.value} support ${threshold}${picked == null ? "" : ` ${label(picked)}`}`, (width) =>
          ring(edges, picked, select, width),
        ),
    );
  }

  const controls = [method, setting, subset, focus].map((one) => one.labelled);
  refill(holder, html("div", { class: "controls" }, controls, html("label", {}, "Least support", least, shownLeast)), panel);
  redraw();
}
