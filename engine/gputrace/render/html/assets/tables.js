function enableTable(report) {
  const body = report.querySelector("tbody");
  const headings = [...report.querySelectorAll("th")];
  const rows = [...body.rows];
  // Classes are copied here, since writing them into every cell would cost rows.
  for (const row of rows) {
    headings.forEach((heading, place) => {
      const cell = row.cells[place];
      cell.className = heading.className;
      if (cell.classList.contains("name")) cell.title = cell.textContent;
    });
  }
  body.addEventListener("click", (event) => event.target.closest("td.name")?.classList.toggle("open"));

  headings.forEach((heading, place) => heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const was = heading.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : numeric;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const sign = descending ? -1 : 1;
    const order = (one, other) => {
      const [a, b] = [one.cells[place], other.cells[place]];
      if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      const unknownLast = ("v" in b.dataset) - ("v" in a.dataset);
      return unknownLast || sign * (a.dataset.v - b.dataset.v) || 0;
    };
    body.append(...[...rows].sort(order));
  }));

  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join("\n").toLowerCase());
  report.querySelector("[type=search]").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, place) => { row.hidden = !words.every((word) => texts[place].includes(word)); });
    const shown = rows.filter((row) => !row.hidden).length;
    report.querySelector("output").textContent = words.length ? `${shown} of ${rows.length} rows` : "";
  });
  report.querySelector("[type=checkbox]").addEventListener("change", (event) => {
    report.classList.toggle("all", event.target.checked);
  });
}

document.querySelectorAll(".report").forEach(enableTable);
