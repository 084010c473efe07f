// The step table. All rows are sorted and filtered, but only a page of them is put into the
// document, so that its speed does not depend on the model's size.

const PAGE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });
const table = { report: null, sortedBy: "Share", descending: true, limit: PAGE_ROWS };

// A column has the value that it sorts by, and how to show a figure or draw a whole cell.
function columnsOf(report, folded) {
  const figure = (title, name, show) => ({ title, value: (row) => row[name], show });
  const longest = largest((folded ? report.groups : report.steps).map((row) => row.seconds)) || 1;
  return [
    figure("Step", "index", String),
    { title: "Nodes", value: (row) => row.label, cell: nameCell },
    { title: "Share", value: (row) => shareOf(row, report), show: percent },
    !report.measured && !report.predicted && {
      cell: (row) => html("td", {}, bar(segment(row.bound, row.seconds / longest))),
    },
    folded && figure("Count", "count", String),
    {
      title: "Kernel",
      value: (row) => row.kernel,
      cell: (row) => html("td", { class: "code" }, row.kernel),
    },
    { title: "Execution", value: (row) => row.exec },
    {
      title: "Bound",
      value: (row) => row.bound,
      cell: (row) => html("td", {}, key(row.bound, row.bound)),
    },
    figure("Work", "flops", (value) => quantity(value, "FLOP")),
    figure("Traffic", "bytes", bytes),
    figure("Floor", "floor", seconds),
    report.predicted && figure("Predicted", "predicted", seconds),
    report.measured && figure("Measured", "measured", seconds),
  ].filter(Boolean);
}

// What stands under an opened row. A folded row shows its first step.
function detailsOf(row) {
  const step = table.report.steps[row.index];
  const facts = [
    ["Kernel", step.kernel_id],
    ["Nodes", step.nodes.join(", ")],
    ["Reads", step.inputs],
    ["Writes", step.outputs],
    ...step.notes.map((note) => ["Note", note]),
    ["Steps", row.count > 1 ? row.steps.join(", ") : ""],
  ].filter(([, value]) => value);
  const colspan = find("#steps thead tr").children.length;
  const list = html("dl", { class: "facts" }, factsOf(facts));
  return html("tr", { class: "details" }, html("td", { colspan }, list));
}

function nameCell(row) {
  const attributes = { class: "name", title: row.name, "aria-expanded": false };
  const button = html("button", attributes, nameOf(row));
  let details = null;
  button.addEventListener("click", () => {
    details?.remove();
    details = details ? null : detailsOf(row);
    if (details) button.closest("tr").after(details);
    button.setAttribute("aria-expanded", details !== null);
  });
  return html("td", {}, button);
}

function headerOf(column) {
  if (!column.title) return html("td");
  const button = html("button", {}, column.title);
  const header = html("th", { scope: "col", class: column.show ? "figure" : "" }, button);
  const isSorted = column.title === table.sortedBy;
  if (isSorted) header.setAttribute("aria-sort", table.descending ? "descending" : "ascending");
  button.addEventListener("click", () => {
    const largestFirst = Boolean(column.show) && column.title !== "Step";
    table.descending = isSorted ? !table.descending : largestFirst;
    table.sortedBy = column.title;
    drawSteps(table.report);
    find("#steps [aria-sort] button").focus();
  });
  return header;
}

function cellOf(column, row) {
  if (column.cell) return column.cell(row);
  const value = column.value(row);
  return column.show ? html("td", { class: "figure" }, column.show(value)) : html("td", {}, value);
}

function filtered(report, rows) {
  const wanted = find("#filter").value.trim().toLowerCase();
  if (!wanted) return rows;
  const has = (text) => text.toLowerCase().includes(wanted);
  const matches = (step) => [step.name, step.kernel_id, step.exec, ...step.nodes].some(has);
  return rows.filter(
    (row) => has(row.name) || (row.steps ?? [row.index]).some((i) => matches(report.steps[i])),
  );
}

function drawSteps(report, limit = PAGE_ROWS) {
  Object.assign(table, { report, limit });
  const folded = find("#fold").checked;
  const columns = columnsOf(report, folded);
  if (!columns.some((column) => column.title === table.sortedBy)) table.sortedBy = "Share";
  const { value, show } = columns.find((column) => column.title === table.sortedBy);
  const compare = show ? (a, b) => a - b : collator.compare;
  const sign = table.descending ? -1 : 1;
  const rows = [...filtered(report, folded ? report.groups : report.steps)].sort(
    (a, b) => sign * compare(value(a), value(b)) || a.index - b.index,
  );
  const shown = rows.slice(0, limit);
  find("#steps thead").replaceChildren(html("tr", {}, columns.map(headerOf)));
  find("#steps tbody").replaceChildren(
    ...shown.map((row) => html("tr", {}, columns.map((column) => cellOf(column, row)))),
  );
  find("#shown").textContent =
    (shown.length < rows.length ? `${shown.length.toLocaleString("en")} of ` : "") +
    counted(rows.length, "row") +
    (folded ? `, for ${counted(sum(rows.map((row) => row.count)), "step")}` : "");
  find("#more").hidden = shown.length === rows.length;
}

find("#fold").addEventListener("change", () => drawSteps(table.report));
find("#filter").addEventListener("input", () => drawSteps(table.report));
find("#more").addEventListener("click", () => drawSteps(table.report, table.limit + 4 * PAGE_ROWS));
