// Sorting and filtering of tables, and unfolding for print. The page is whole without this.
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

for (const table of document.querySelectorAll("table")) {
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
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of table.tBodies[0].rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });
  table.parentElement.before(filter);
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not(.unprinted)")) details.open = true;
});
