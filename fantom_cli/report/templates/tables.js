// Lists the page's sections, and lets each table be sorted and be read on a narrow screen.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function sortBy(table, heading) {
  const body = table.tBodies[0], at = heading.cellIndex;
  const key = ({ cells }) => cells[at].dataset.sort ?? cells[at].textContent.trim();
  const isNumeric = "sort" in body.rows[0].cells[at].dataset;
  const isFalling = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".number");
  const order = (a, b) => (isNumeric ? a - b : a.localeCompare(b, undefined, { numeric: true }));
  const isEmpty = (row) => isNumeric && Number.isNaN(parseFloat(key(row)));
  const filled = [...body.rows].filter((row) => !isEmpty(row));
  body.prepend(...filled.sort((a, b) => order(key(a), key(b)) * (isFalling ? -1 : 1)));
  for (const other of all("th", table)) other.ariaSort = null;
  heading.ariaSort = isFalling ? "descending" : "ascending";
}

function prepareTables(within) {
  for (const table of all("table:has(thead):has(tbody tr)", within)) {
    const headings = all("th", table);
    table.classList.toggle("stacks", headings.length > 3);
    headings.forEach((heading, at) => {
      const cells = [...table.tBodies[0].rows].map((row) => row.cells[at]);
      for (const cell of cells) cell.dataset.label = heading.textContent;
      heading.classList.toggle("number", cells[0].matches(".number"));
      const button = document.createElement("button");
      button.append(...heading.childNodes);
      button.onclick = () => sortBy(table, heading);
      heading.append(button);
    });
  }
}

for (const section of all("section")) {
  const link = { href: `#${section.id}`, textContent: one("h2", section).textContent };
  one("nav").append(Object.assign(document.createElement("a"), link));
}
prepareTables(document);
