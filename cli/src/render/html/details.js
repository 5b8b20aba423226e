
// Opens a row to its instantiations or tests, which `details.rs` has packed into a script.

const packedDetails = {};
const details = new Map();

async function unpackDetails(page) {
  await new Promise((onload, onerror) => document.head.append(element("script", { src: `${page}.js`, onload, onerror })));
  const bytes = Uint8Array.from(atob(packedDetails[page]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function detailsOf(page) {
  if (!details.has(page)) details.set(page, unpackDetails(page));
  return details.get(page);
}

function nameCell({ label, name }) {
  const whole = element("details", {}, element("summary", {}, label), element("div", {}, name));
  return element("td", { className: "code" }, whole);
}

const numberCell = (text) => element("td", { className: "number" }, `${text ?? ""}`);

function linkCell(page, key, index) {
  const link = element("a", { href: `${page}.html#${key}-${index}` }, "Show its lines");
  return element("td", { className: "state" }, link);
}

// By a key's first letter: the headings, and the cells of a row.
const DETAILS = {
  F: [
    ["Instantiation", "#Device calls", "#Host calls", "#Missed lines", "Source"],
    (own, index, { page, key }) => [nameCell(own), ...[...own.calls, own.missed].map(numberCell), linkCell(page, key, index)],
  ],
  B: [
    ["Instantiation", "#True", "#False", "Source"],
    ([ofFunction, index], _, { page, key, rows }) => {
      const own = rows[ofFunction][index];
      return [nameCell(own), ...own.branches[key].map(numberCell), linkCell(page, ofFunction, index)];
    },
  ],
  W: [
    ["Instantiation", "#Wasted", "#Waves", "#Diverged", "#Lanes active"],
    (own) => [nameCell(own), ...own.figures.map(numberCell)],
  ],
  T: [["Test"], (number, _, { tests }) => [element("td", { className: "code" }, tests[number])]],
};

function detailsTable(page, key, all) {
  const [headings, cellsOf] = DETAILS[key[0]];
  const heading = (text) => element("th", { className: text[0] === "#" ? "number" : "" }, text.replace("#", ""));
  const body = element("tbody");
  all.rows[key].forEach((own, index) => {
    const className = own.calls?.every((count) => ["0", "?"].includes(count ?? "0")) ? "missed" : "";
    body.append(element("tr", { className }, ...cellsOf(own, index, { page, key, ...all })));
  });
  const head = element("thead", {}, element("tr", {}, ...headings.map(heading)));
  const table = element("table", { className: "sortable" }, head, body);
  table.dataset.name = `${page}/${key}`;
  return table;
}

const pageOf = (button) => button.closest("[data-page]").dataset.page;
const nameOf = (button) => `${pageOf(button)}/${button.dataset.opens}`;

async function toggle(button) {
  const row = button.closest("tr");
  const opens = button.ariaExpanded !== "true";
  button.ariaExpanded = opens;
  state.opened = (state.opened ?? []).filter((it) => it !== nameOf(button)).concat(opens ? nameOf(button) : []);
  keepState();
  if (!opens) {
    row.details = row.details.filter((it) => it !== button.opened);
    return button.opened.remove();
  }
  const cell = element("td", { colSpan: row.cells.length });
  button.opened = element("tr", { className: "details", hidden: row.hidden }, cell);
  (row.details ??= []).push(button.opened);
  row.after(button.opened);
  try {
    cell.append(detailsTable(pageOf(button), button.dataset.opens, await detailsOf(pageOf(button))));
    enhance(cell.firstChild);
  } catch {
    cell.append(`${pageOf(button)}.js, in this report's folder, could not be read.`);
  }
}

document.addEventListener("click", ({ target }) => target.matches("[data-opens]") && toggle(target));
whenReady(() => {
  const opened = new Set(state.opened);
  if (opened.size === 0) return;
  for (const button of document.querySelectorAll("[data-opens]")) if (opened.has(nameOf(button))) toggle(button);
});
