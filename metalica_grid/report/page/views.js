// An open finding or variable has an address of its own, so that Back closes it and a link opens it.

const dialog = document.getElementById("finding");
let placeBehind = 0;

function viewAt(address) {
  const [kind, name, at] = address.slice(1).split("/");
  const row = kind === "finding" && data.tables[name]?.rows?.[at];
  if (row?.nodes) return findingView(row);
  return kind === "variable" && /^\d+$/.test(name) && name < data.names.length ? variableView(Number(name)) : null;
}

function render(address) {
  const view = viewAt(address);
  if (!view && dialog.open) setTimeout(() => scrollTo(0, placeBehind)); // or Back would go to the section's top
  if (!view) return dialog.close();
  if (!dialog.open) placeBehind = scrollY;
  refill(dialog, html("button", { class: "close", onclick: () => (dialog.close(), forget()) }, "Close"), view);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

// The entry of a view that was closed is used again, so that such entries do not pile up.
function show(address) {
  history[history.state?.closed ? "replaceState" : "pushState"](null, "", address);
  render(address);
}

function forget() {
  if (!dialog.open && /^#(finding|variable)\//.test(location.hash)) history.replaceState({ closed: true }, "", location.href.split("#")[0]);
}

function unfold(address) {
  document.getElementById(address.slice(1))?.closest("details")?.setAttribute("open", "");
}

addEventListener("popstate", () => render(location.hash));
dialog.addEventListener("close", forget);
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
