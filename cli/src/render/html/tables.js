
// Sorts, filters and pages tables. Rows with a depth form a tree, and are sorted among siblings.

const PAGE = 100;
const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell, isNumber) {
  if (!isNumber) return cell.textContent;
  const value = parseFloat(cell.dataset.value ?? cell.textContent.replaceAll(",", ""));
  return Number.isNaN(value) ? null : value;
}

function treeOf(rows) {
  const open = [{ children: [] }];
  for (const row of rows) {
    const node = { row, children: [], folder: row.querySelector(".folder") };
    open.length = Number(row.dataset.depth ?? 0) + 1;
    open.at(-1).children.push(node);
    open.push(node);
  }
  return open[0].children;
}

function enhance(table) {
  const own = (state[table.dataset.name] ??= { filter: "", shown: PAGE, folders: {} });
  const [headings, body] = [[...table.tHead.rows[0].cells], table.tBodies[0]];
  const [tree, total] = [treeOf([...body.rows]), body.rows.length];
  const filter = element("input", { type: "search", value: own.filter, autocomplete: "off" });
  const status = element("output");
  const more = element("button", { className: "more" });
  table.before(element("div", { className: "filter" }, element("label", {}, "Filter ", filter), status));
  table.after(more);

  function sort() {
    const { column, isDescending } = own.sort;
    const isNumber = headings[column].classList.contains("number");
    const compare = isNumber ? (a, b) => a - b : collator.compare;
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    // Taking rows out one at a time would take quadratic time.
    body.replaceChildren();
    (function append(nodes) {
      for (const node of nodes) node.key = sortKey(node.row.cells[column], isNumber);
      // An empty cell comes last either way.
      nodes.sort((a, b) => (a.key === null) - (b.key === null) || compare(a.key, b.key) * (isDescending ? -1 : 1));
      for (const { row, children } of nodes) {
        body.append(row, ...(row.details ?? []));
        append(children);
      }
    })(tree);
  }

  function show() {
    const words = own.filter.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (node) => {
      node.text ??= (node.row.dataset.path ?? Array.from(node.row.cells, (it) => it.textContent).join(" ")).toLowerCase();
      return words.every((word) => node.text.includes(word)) || node.children.some(matches);
    };
    let [wanted, matching] = [0, 0];
    (function visit(nodes, isReachable) {
      for (const node of nodes) {
        const { row, folder } = node;
        const isMatch = words.length === 0 || matches(node);
        matching += isMatch;
        const isHidden = !(isReachable && isMatch && ++wanted <= own.shown);
        for (const it of [row, ...(row.details ?? [])]) if (it.hidden !== isHidden) it.hidden = isHidden;
        if (!folder) continue;
        node.startsOpen ??= folder.ariaExpanded === "true";
        const isOpen = own.folders[`/${row.dataset.path}`] ?? (words.length > 0 || node.startsOpen);
        folder.ariaExpanded = isOpen;
        visit(node.children, isReachable && isMatch && isOpen);
      }
    })(tree, true);
    status.value = words.length ? `${matching.toLocaleString("en")} of ${total.toLocaleString("en")} rows` : "";
    more.hidden = wanted <= own.shown;
    more.textContent = `Show more (${(wanted - own.shown).toLocaleString("en")} left)`;
  }

  function change(changes) {
    Object.assign(own, changes);
    if (changes.sort) sort();
    show();
    keepState();
  }

  headings.forEach((heading, column) => {
    // A narrow screen has no room for columns, and shows each figure with its heading.
    table.style.setProperty(`--heading${column + 1}`, JSON.stringify(`${heading.textContent} `));
    heading.replaceChildren(element("button", {}, heading.textContent));
    heading.onclick = () => {
      const isDescending = own.sort?.column === column ? !own.sort.isDescending : heading.classList.contains("number");
      change({ sort: { column, isDescending } });
    };
  });
  filter.oninput = () => change({ filter: filter.value, shown: PAGE, folders: {} });
  more.onclick = () => change({ shown: own.shown + 5 * PAGE });
  body.addEventListener("click", ({ target }) => {
    if (!target.matches(".folder")) return;
    own.folders[`/${target.closest("tr").dataset.path}`] = target.ariaExpanded !== "true";
    change({});
  });
  if (own.sort) sort();
  show();
}

whenReady(() => document.querySelectorAll("table.sortable").forEach(enhance));
