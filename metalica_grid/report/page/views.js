// An open finding or variable has an address of its own, so that Back closes it and a link opens it.

const dialog = document.getElementById("finding");
const leftViews = new Map(); // each view as the reader left it, by its address
let [placeBehind, shown] = [0, null];

function viewAt(address) {
  const [kind, name, at] = address.slice(1).split("/");
  const row = kind === "finding" && data.tables[name]?.rows?.[at];
  if (row?.nodes) return findingView(row);
  return kind === "variable" && /^\d+$/.test(name) && name < data.names.length ? variableView(Number(name)) : null;
}

function render(address, afresh = false) {
  if (dialog.open) leftViews.set(shown, { nodes: [...dialog.childNodes], place: dialog.scrollTop, focused: document.activeElement });
  const before = !afresh && leftViews.get(address);
  const view = before || viewAt(address);
  if (!view && dialog.open) setTimeout(() => scrollTo(0, placeBehind)); // or Back would go to the section's top
  if (!view) return dialog.close();
  if (!dialog.open) placeBehind = scrollY;
  const close = button("Close", () => (dialog.close(), forget()));
  refill(dialog, before ? before.nodes : [html("div", { class: "bar" }, fill(close, { class: "close" }, [])), view]);
  if (!dialog.open) dialog.showModal();
  (before?.focused ?? fill(dialog.querySelector("h2"), { tabindex: -1 }, [])).focus({ preventScroll: true });
  [dialog.scrollTop, shown] = [before?.place ?? 0, address];
}

// The entry of a view that was closed is used again, so that such entries do not pile up.
function show(address) {
  history[history.state?.closed ? "replaceState" : "pushState"](null, "", address);
  render(address, true);
}

function forget() {
  if (!dialog.open && /^#(finding|variable)\//.test(location.hash)) history.replaceState({ closed: true }, "", location.href.split("#")[0]);
}

function unfold(address) {
  document.getElementById(address.slice(1))?.closest("details")?.setAttribute("open", "");
}

addEventListener("popstate", () => render(location.hash));
dialog.addEventListener("close", forget);
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches(".node")) return;
  event.preventDefault();
  event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
});
document.addEventListener("click", (event) => {
  const { target, clientX: x, clientY: y } = event;
  const address =
    target.closest("a[href^='#']")?.getAttribute("href") ??
    (!getSelection().toString() && target.closest("[data-address]")?.dataset.address);
  const box = target === dialog && dialog.getBoundingClientRect();
  if (box && (x < box.left || x > box.right || y < box.top || y > box.bottom)) dialog.close();
  if (!address || event.ctrlKey || event.metaKey) return;
  if (address.includes("/")) (event.preventDefault(), show(address));
  else unfold(address);
});
