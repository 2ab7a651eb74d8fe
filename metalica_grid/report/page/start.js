// Filling the page's places, and keeping it fit for the screen or the paper.

const MOST_ON_TOP = 6;
const fillers = {
  top(list) {
    const best = data.tables[list.dataset.of]?.rows.filter((row) => row.found).slice(0, MOST_ON_TOP) ?? [];
    const figures = (row) => [signsOf(row), row.versus && `against ${row.versus}`, `q ${brief(row.rate)}`].filter(Boolean).join("; ");
    refill(
      list,
      best.map((row) => html("li", {}, html("a", { href: row.address }, describe(row)), " ", html("span", {}, figures(row)))),
    );
  },
  "look-up": (input) => buildLookUp(input, document.getElementById("looked-up")),
  "heat-map": buildHeatMap,
  design: (holder) => holder.append(figure("design", (width) => designOf(data.design, width))),
  "species-map": (holder) => holder.append(figure("species map", () => speciesMap(data.species))),
  "best-chain"(holder) {
    const row = data.tables.chains.rows[0];
    const caption = ["The surest chain, and the data behind each step. ", html("a", { href: row.address }, "Open it")];
    holder.append(figure(describe(row), (width) => drawing(row, width), caption), html("div", { class: "plots" }, data.points && row.links.map((link) => scatter(link))));
  },
  "held-out": (holder) => refill(holder, data.heldOut.map((one) => figure(`${one.name} forecasts`, () => againstMeasured(one)))),
  network: buildNetwork,
  visits: (holder) =>
    holder.append(
      figure(
        "visits",
        timeLine,
        "One line for each subject. A visit that lacks a layer serves the link tests, but not the networks.",
        someSubjects(),
      ),
    ),
  alignment: buildAlignment,
  copy: (node) => node.addEventListener("click", () => copy(document.querySelector(".manuscript"), node.nextElementSibling)),
};

for (const holder of document.querySelectorAll("[data-rows]"))
  holder.append(tableOf(holder.dataset.rows, data.tables[holder.dataset.rows].rows));
for (const table of document.querySelectorAll("table[data-save]")) table.parentNode.after(savable(table));
for (const [id, build] of Object.entries(fillers)) document.querySelectorAll(`#${id}`).forEach(build);

// A table or figure that is wider than its place says so.
const cues = new ResizeObserver(() => {
  const boxes = [...document.querySelectorAll(".scroll")].map((box) => [box, box.scrollWidth > box.clientWidth + 1]);
  for (const [box, isCut] of boxes) box.classList.toggle("cut", isCut) ? box.setAttribute("tabindex", 0) : box.removeAttribute("tabindex");
});
new MutationObserver(watchWidths).observe(document.body, { childList: true, subtree: true });
function watchWidths() {
  cues.disconnect();
  document.querySelectorAll(".scroll > *").forEach((content) => cues.observe(content));
}
watchWidths();

let drawnFor = room();
function redrawAll(onPaper) {
  const before = [printing, drawnFor].join();
  printing = onPaper;
  drawnFor = room();
  if (before !== [printing, drawnFor].join()) document.querySelectorAll(".follows").forEach((node) => node.redraw());
}
addEventListener("resize", () => redrawAll(printing));
addEventListener("beforeprint", () => redrawAll(true));
addEventListener("afterprint", () => redrawAll(false));
unfold(location.hash);
render(location.hash);
