
// A source page: going from one missed line to the next, and showing one instantiation's counts.

function setUpSource(table) {
  const byId = (id) => document.getElementById(id);
  const headings = Array.from(table.tHead.rows[0].cells, (cell) => cell.textContent);
  let undo = [];
  let current = null;

  // The first line of each run that has this class. A few lines with no code do not end a run.
  function starts(name) {
    const lines = [...table.querySelectorAll(undo.length ? "tr.own" : "tr[id][class]")];
    const goesOn = (row, previous) => previous?.classList.contains(name) && lineOf(row) - lineOf(previous) <= 6;
    return lines.filter((row, at) => row.classList.contains(name) && !goesOn(row, lines[at - 1]));
  }

  function partlyRun() {
    const marked = Array.from(table.querySelectorAll("td > mark, td > u"), (it) => it.closest("tr"));
    const rows = new Set([...marked, ...starts("not-on-device")]);
    return [...rows].sort((a, b) => lineOf(a) - lineOf(b));
  }

  const lineOf = (row) => Number(row.id.slice(1));

  function sayPosition() {
    const all = starts("missed");
    const at = all.indexOf(current);
    const places = `${all.length} missed ${all.length === 1 ? "place" : "places"}`;
    byId("position").value = at < 0 ? places : `${at + 1} of ${places}`;
    byId("next").disabled = byId("previous").disabled = all.length === 0;
    byId("partial").disabled = undo.length > 0 || partlyRun().length === 0;
  }

  // The focus goes along, unless it is on a button that will be pressed again.
  function goTo(row, scrolls = true) {
    current?.removeAttribute("aria-current");
    current = row;
    row.setAttribute("aria-current", "true");
    state.line = row.id;
    keepState();
    sayPosition();
    if (!scrolls) return;
    row.tabIndex = -1;
    if (!byId("bar").contains(document.activeElement)) row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "center" });
  }

  function step(rows, direction) {
    const here = current ? lineOf(current) : 0;
    const ordered = direction > 0 ? rows : rows.toReversed();
    const next = ordered.find((row) => (lineOf(row) - here) * direction > 0) ?? ordered[0];
    if (next) goTo(next);
  }

  function set(target, property, value) {
    const before = target[property];
    undo.push(() => (target[property] = before));
    target[property] = value;
  }

  function showLines(own) {
    for (const [number, counts] of Object.entries(own.lines)) {
      const row = byId(`L${number}`);
      const isZero = counts.map((count) => count === "0");
      const hasRun = counts.some((count) => count && count !== "0" && count !== "?");
      const shade = isZero[0] ? "not-on-device" : counts[0] ? "heat3" : "host";
      set(row, "className", `own ${hasRun ? shade : "missed"}`);
      ["Device", "Host"].forEach((side, at) => {
        const cell = row.cells[headings.indexOf(side)];
        if (!cell) return;
        set(cell, "textContent", counts[at] ?? "");
        set(cell, "className", isZero[at] ? "zero" : "");
      });
    }
  }

  function showBranches(own) {
    for (const note of table.querySelectorAll("[data-branch]")) {
      const [yes, no] = own.branches[note.dataset.branch] ?? [];
      if (!yes || !no || (yes === "0") === (no === "0")) continue;
      set(note, "className", "gap own");
      set(note.querySelector("span"), "textContent", ` was never ${yes === "0"} (true ${yes}, false ${no}) `);
    }
  }

  // The address says which instantiation is shown, or which line.
  async function followAddress(scrolls) {
    const [, key, index] = location.hash.match(/^#(F[\d.]+)-(\d+)$/) ?? [];
    const own = key && (await detailsOf(table.dataset.page)).rows[key]?.[index];
    undo.reverse().forEach((it) => it());
    undo = [];
    if (own) {
      const back = element("a", { href: `#L${parseInt(key.slice(1))}` }, "Show all instantiations");
      byId("chosen").replaceChildren("Only ", element("code", {}, own.label), " ", back);
      set(byId("chosen"), "hidden", false);
      set(table, "className", `${table.className} one`);
      showLines(own);
      showBranches(own);
    }
    const named = /^#L\d+$/.test(location.hash) && byId(location.hash.slice(1));
    const first = named || (location.hash !== "#key" && (starts("missed")[0] ?? table.querySelector("tr.own")));
    const row = scrolls ? first : byId(state.line);
    if (row) goTo(row, scrolls);
    else sayPosition();
  }

  byId("next").onclick = () => step(starts("missed"), 1);
  byId("previous").onclick = () => step(starts("missed"), -1);
  byId("partial").onclick = () => step(partlyRun(), 1);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
    byId({ n: "next", p: "previous", b: "partial" }[event.key])?.click();
  });
  table.addEventListener("click", ({ target }) => {
    if (target.matches("tr[id] > th")) location.hash = target.parentElement.id;
  });
  const bar = byId("bar");
  new ResizeObserver(() => root.style.setProperty("--bar", `${bar.offsetHeight}px`)).observe(bar);
  addEventListener("hashchange", () => followAddress(true));
  followAddress(isFirstVisit);
}

whenReady(() => document.querySelectorAll("table.source").forEach(setUpSource));
