// One experiment's network: the previous visit on the left of a ring, and this one on the right.

const MOST_PLACES = 150;
const MOST_LINES = 400;

// The best supported edges whose ends fit around the ring, and the variables of each slice.
function fitting(edges) {
  const [now, before, kept] = [new Set(), new Set(), []];
  for (const edge of edges.toSorted((a, b) => b.support - a.support || Math.abs(b.weight) - Math.abs(a.weight))) {
    if (now.size + before.size >= MOST_PLACES || kept.length >= MOST_LINES) break;
    (edge.lag ? before : now).add(edge.source);
    now.add(edge.target);
    kept.push(edge);
  }
  const layers = ["clinical", "taxa", "genes", "metabolites"];
  const byLayer = (a, b) =>
    layers.indexOf(data.layers[a]) - layers.indexOf(data.layers[b]) || data.layers[a].localeCompare(data.layers[b]) || a - b;
  return [kept, [now, before].map((slice) => [...slice].sort(byLayer))];
}

function ring(edges, slices, select) {
  const places = slices[0].length + slices[1].length;
  const radius = Math.max(Math.min(230, 100 + 4 * places), 2.5 * places);
  const longest = Math.min(28, Math.max(...slices.flat().map((variable) => label(variable).length)));
  const half = radius + 36 + 7 * longest;
  const [middle, step] = [Math.max(half, 300), Math.min((2 * Math.PI) / (places + 8), 0.3)];
  const angleOf = (lag, k) => (k - (slices[lag].length - 1) / 2) * step * (lag ? -1 : 1) + lag * Math.PI;
  const at = (angle, reach) => [middle + reach * Math.cos(angle), half + reach * Math.sin(angle)];
  const place = (lag, variable) => at(angleOf(lag, slices[lag].indexOf(variable)), radius);
  const sizes = edges.map((edge) => Math.abs(edge.weight)).sort((a, b) => a - b);
  const heavy = sizes[Math.floor(0.9 * sizes.length)] || 1;
  const lines = edges.toReversed().map((edge) => {
    const ends = [place(edge.lag, edge.source), place(0, edge.target)];
    const via = [middle, half].map((centre, k) => 0.6 * centre + 0.2 * (ends[0][k] + ends[1][k]));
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
        { class: "node", onclick: () => select(variable) },
        svg("title", {}, data.names[variable]),
        marker(data.layers[variable], ...at(angle, radius), 5),
        text(0, 0, cut(label(variable), 28), { transform, "text-anchor": flipped ? "end" : "start" }),
      );
    }),
  );
  const bands = slices.map((slice, lag) => {
    const [from, to] = [-0.6, slice.length - 0.4].map((k) => at(angleOf(lag, k), radius));
    const d = `M${from} A${radius},${radius} 0 ${Number(slice.length * step > Math.PI)} ${1 - lag} ${to}`;
    return slice.length > 0 && svg("path", { d, fill: "none", stroke: lag ? "#c9d0d6" : "#f6e7a1", "stroke-width": 20 });
  });
  return canvas(2 * middle, 2 * half, "Network", bands, lines, nodes);
}

function legend(layers) {
  const entry = (shape, words) => html("span", {}, canvas(26, 16, "", shape), words);
  const band = (colour) => svg("rect", { width: 26, height: 16, fill: colour });
  const line = (sign) => arrow([0, 8], [12, 8], [26, 8], { colour: signColour(sign) });
  return html(
    "div",
    { class: "controls legend" },
    entry(band("#c9d0d6"), "previous visit"),
    entry(band("#f6e7a1"), "this visit"),
    layers.map((layer) => entry(marker(layer, 16, 8, 5.5), layer)),
    entry(line(1), "positive"),
    entry(line(-1), "negative"),
    html("span", {}, "wider: more weight"),
    html("span", {}, "fainter: less support"),
  );
}

function buildNetwork(holder) {
  const pairs = (values) => [...new Set(values)].map((one) => [one, one]);
  const method = chooser("Method", pairs(data.settings.map((one) => one.method)), redraw);
  const setting = chooser("Setting", [], redraw);
  const subset = chooser("Subset", pairs(data.subsets), redraw);
  const variables = data.labels.map((words, at) => [at, cut(words, 50)]).sort((a, b) => a[1].localeCompare(b[1]));
  const focus = chooser("Variable", [["", "all"], ...variables], redraw);
  const least = html("input", { type: "range", min: data.minSupport, max: 1, step: "any", value: Math.max(0.5, data.minSupport), oninput: redraw });
  const [shownLeast, picture] = [html("output"), html("div")];
  subset.value = data.subsets.toSorted((a, b) => b.length - a.length)[0];

  function select(variable) {
    focus.value = focus.value === String(variable) ? "" : variable;
    redraw();
  }

  function redraw() {
    setting.offer(data.settings.flatMap((one, at) => (one.method === method.value ? [[at, one.title.slice(one.method.length + 2)]] : [])));
    const threshold = Math.round(100 * least.value) / 100;
    shownLeast.textContent = fixed(threshold);
    const all = edgesOf(data.settings[setting.value], subset.value);
    const edges = [...(all?.values() ?? [])].filter(
      ({ source, target, support }) =>
        source !== target && support >= threshold && (!focus.value || [source, target].includes(Number(focus.value))),
    );
    if (!edges.length) {
      picture.replaceChildren(html("p", { class: "empty" }, all ? "No edge here has that much support." : "This experiment failed."));
      return;
    }
    const [kept, slices] = fitting(edges);
    const count = kept.length < edges.length ? `The best ${kept.length} of ${edges.length} edges fit. Raise the support, or select a variable.` : `${edges.length} edges.`;
    picture.replaceChildren(
      legend([...new Set(slices.flat().map((variable) => data.layers[variable]))]),
      html("p", { class: "help", role: "status" }, count),
      ring(kept, slices, select),
    );
  }

  const controls = [method, setting, subset, focus].map((one) => one.labelled);
  holder.append(html("div", { class: "controls" }, controls, html("label", {}, "Least support", least, shownLeast)), picture);
  redraw();
}

buildNetwork(document.getElementById("network"));
