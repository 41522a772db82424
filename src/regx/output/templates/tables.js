// Sorting and filtering of folded tables. The page is whole without this.
const collator = new Intl.Collator(undefined, { numeric: true });

function numberIn(text) {
  const match = text.replaceAll(",", "").match(/(-?)[^\d\s.-]*(\d+\.?\d*(?:e[-+]?\d+)?)/);
  return match ? Number(match[1] + match[2]) : NaN;
}

function sortRows(table, header) {
  const falling = header.getAttribute("aria-sort") === "ascending";
  const numeric = header.classList.contains("n");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    const key = numeric ? numberIn(text) : text;
    return { row, key, blank: key === "" || Number.isNaN(key) };
  });
  const compare = numeric ? (a, b) => a - b : collator.compare;
  keyed.sort((a, b) =>
    a.blank || b.blank ? a.blank - b.blank : (falling ? -1 : 1) * compare(a.key, b.key));
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", falling ? "descending" : "ascending");
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

// Shows the rows in which each typed word begins a word, so that "clear" does not find "unclear".
// The baseline that such a row is measured against stays too.
function filterRows(baselines, typed) {
  const patterns = typed.replaceAll(",", "").split(/\s+/).filter(Boolean).map((word) => {
    const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return new RegExp(/^[\p{L}\p{N}]/u.test(word) ? `(?<![\\p{L}\\p{N}])${escaped}` : escaped, "iu");
  });
  const shown = new Set();
  for (const [row, baseline] of baselines) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").replaceAll(",", "");
    if (patterns.every((pattern) => pattern.test(text))) shown.add(row).add(baseline);
  }
  for (const row of baselines.keys()) row.hidden = !shown.has(row);
}

// Maps each row to the last baseline before it that has the same first cell, if there is one.
function baselinesOf(table) {
  let last;
  return new Map([...table.tBodies[0].rows].map((row) => {
    if (row.classList.contains("baseline")) last = row;
    return [row, last?.cells[0].textContent === row.cells[0].textContent ? last : row];
  }));
}

for (const table of document.querySelectorAll("details table")) {
  if (table.tBodies[0].rows.length <= 10) continue;
  table.classList.add("sortable");
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortRows(table, header));
    header.append(button);
  }
  const filter = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: "Filter the rows",
    ariaLabel: "Filter the rows",
  });
  const baselines = baselinesOf(table);
  filter.addEventListener("input", () => filterRows(baselines, filter.value));
  table.parentElement.before(filter);
}
