// Search and sorting for long tables. Only the first rows are laid out, which keeps the page quick.
const FIRST = 20, MORE = 200;

for (const box of document.querySelectorAll(".searchable")) {
  const search = box.querySelector("input"), more = box.querySelector(".more");
  const count = box.querySelector("output"), body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")], rows = [...body.rows];
  let limit = FIRST;

  const show = () => {
    const text = search.value.trim().toLowerCase();
    const found = rows.filter((row) => row.cells[0].textContent.toLowerCase().includes(text));
    const shown = found.slice(0, limit);
    for (const row of shown) row.hidden = false;
    body.replaceChildren(...shown);
    count.textContent = `${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}`;
    more.hidden = shown.length === found.length;
  };

  const sort = (heading) => {
    const column = heading.cellIndex, numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const rising = before ? before === "descending" : !numeric;
    const texts = new Map(rows.map((row) => [row, row.cells[column].textContent]));
    const figure = (row) => parseFloat(texts.get(row).replaceAll(",", ""));
    const byName = new Intl.Collator(undefined, { numeric: true }).compare;
    const sign = rising ? 1 : -1;
    // A row without a figure comes last either way.
    const byFigure = (a, b) => isNaN(figure(a)) - isNaN(figure(b)) || sign * (figure(a) - figure(b)) || 0;
    rows.sort(numeric ? byFigure : (a, b) => sign * byName(texts.get(a), texts.get(b)));
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    show();
  };

  search.addEventListener("input", () => { limit = FIRST; show(); });
  more.addEventListener("click", () => { limit += MORE; show(); });
  for (const heading of headings) heading.addEventListener("click", () => sort(heading));
  show();
}
