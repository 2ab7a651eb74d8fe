// Filling the page's places, and keeping it fit for the screen or the paper.

const MOST_ON_TOP = 6;
const fillers = {
  top(list) {
    const best = data.tables[list.dataset.of]?.rows.filter((row) => row.found).slice(0, MOST_ON_TOP) ?? [];
    refill(
      list,
      best.map((row) => html("li", {}, html("a", { href: row.address }, describe(row)), " ", html("span", {}, `q ${brief(row.rate)}`))),
    );
  },
  "look-up": (input) => buildLookUp(input, document.getElementById("looked-up")),
  "heat-map": buildHeatMap,
  courses: (holder) => holder.append(effectOverTime(data.tables.effects.rows[0])),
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
