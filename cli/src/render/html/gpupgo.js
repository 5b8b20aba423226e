// Sorts tables, and switches between light and dark. The pages can be read without it.
"use strict";

const root = document.documentElement;

// Storage may be forbidden to pages on disk, and the choice then lasts for one page.
function remembered(theme) {
  try {
    if (theme) localStorage.setItem("gpupgo-theme", theme);
    return localStorage.getItem("gpupgo-theme");
  } catch {
    return theme;
  }
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = remembered((root.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

function sortBy(heading) {
  const isNumber = heading.classList.contains("number");
  const was = heading.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : isNumber;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const compare = isNumber ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const body = heading.closest("table").tBodies[0];
  const rows = Array.from(body.rows, (row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: isNumber ? Number(cell.dataset.value) : cell.textContent };
  });
  rows.sort((a, b) => (descending ? compare(b.key, a.key) : compare(a.key, b.key)));
  // Taking rows out one at a time would take quadratic time.
  body.replaceChildren();
  for (const { row } of rows) body.append(row);
}

if (remembered()) root.dataset.theme = remembered();

document.addEventListener("click", ({ target }) => {
  const heading = target.closest(".sortable th");
  if (heading) sortBy(heading);
  if (target.id === "theme") switchTheme();
});
