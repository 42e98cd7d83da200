const byName = new Intl.Collator(undefined, { numeric: true }).compare;
document.querySelectorAll("#labels th").forEach((heading) => heading.addEventListener("click", () => {
  const headings = [...heading.parentNode.cells], column = heading.cellIndex;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const text = (row) => row.cells[column].textContent;
  const number = (row) => parseFloat(row.cells[column].dataset.value ?? text(row).replaceAll(",", ""));
  const compare = (a, b) => (column ? number(a) - number(b) : byName(text(a), text(b)));
  const rows = [...body.rows].sort((a, b) => sign * compare(a, b));
  body.replaceChildren(); // moving rows one by one within a long table is slow
  body.append(...rows);
}));
