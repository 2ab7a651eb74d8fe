// Saving figures and tables as files.

const PNG_SCALE = 3;
const MOST_PIXELS = 16e6; // of a canvas, on phones

function download(name, blob) {
  const address = URL.createObjectURL(blob);
  html("a", { href: address, download: `${data.title} ${name}`.replace(/[^\p{L}\d.]+/gu, "_").slice(-150) }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

function svgText(picture) {
  const copy = picture.cloneNode(true);
  copy.removeAttribute("style");
  // XML has no way to write control characters.
  return new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\v\f\x0e-\x1f]/g, " ");
}

const saveSvg = (name, picture) => download(`${name}.svg`, new Blob([svgText(picture)], { type: "image/svg+xml" }));

async function savePng(name, picture) {
  const image = html("img", { src: `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svgText(picture))}` });
  await image.decode();
  const scale = Math.min(PNG_SCALE, Math.sqrt(MOST_PIXELS / (image.width * image.height)));
  const sheet = html("canvas", { width: Math.floor(scale * image.width), height: Math.floor(scale * image.height) });
  sheet.getContext("2d").drawImage(image, 0, 0, sheet.width, sheet.height);
  sheet.toBlob((blob) => download(`${name}.png`, blob));
}

// As in the run's own CSV files, a name that a spreadsheet would run is marked as text.
function field(value) {
  if (typeof value !== "string") return { true: "True", false: "False" }[value] ?? value ?? "";
  return `"${/^[=+\-@\t\r]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

// The byte order mark tells Excel that this is UTF-8.
const saveCsv = (name, lines) =>
  download(`${name}.csv`, new Blob(["\ufeff", ...lines.map((line) => `${line.map(field).join(",")}\r\n`)], { type: "text/csv" }));

// For a table that holds all its rows. A cell's `data-value` is its number before rounding.
function savable(table) {
  const words = (one) => (one.querySelector("details")?.lastChild ?? one).textContent.trim();
  const cell = (one) => (one.dataset.value == null ? words(one) : one.dataset.value ? Number(one.dataset.value) : null);
  const lines = () => [...table.rows].map((row) => [...row.cells].map(cell));
  return html(
    "div",
    { class: "controls save" },
    button("Save as CSV", () => saveCsv(table.dataset.save, lines())),
  );
}

function copy(node, said) {
  getSelection().selectAllChildren(node);
  // Unlike navigator.clipboard, this also works where the report is served without HTTPS.
  said.textContent = document.execCommand("copy") ? "Copied." : "It is selected. Press Ctrl+C to copy it.";
}
