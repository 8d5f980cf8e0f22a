// A column of figures sorts from the highest down at first, and one of names from A. What is unknown stays last.
const collator = new Intl.Collator("en", { numeric: true });

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const header = button.parentElement;
    const [body] = header.closest("table").tBodies;
    const isNumber = header.classList.contains("number");
    const isAscending = header.ariaSort ? header.ariaSort === "descending" : !isNumber;
    const sign = isAscending ? 1 : -1;
    const compare = (a, b) => {
      if (!isNumber) return sign * collator.compare(a.textContent, b.textContent);
      const [first, second] = [a.dataset.value, b.dataset.value];
      return first && second ? sign * (first - second) : Number(!first) - Number(!second);
    };
    const rows = [...body.rows].sort((a, b) => compare(a.cells[header.cellIndex], b.cells[header.cellIndex]));
    body.replaceChildren(...rows);
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = isAscending ? "ascending" : "descending";
  });
}
