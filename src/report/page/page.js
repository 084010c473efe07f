// Fills the page from the data that html.cpp wrote into it. Every sentence comes from there, so
// that the page and the terminal say the same.

const data = JSON.parse(find("#data").textContent);

// A comparison opens on the quickest device that the model fits on.
const floors = data.reports.map(({ floor, memory }) =>
  memory.peak <= memory.capacity ? floor : Infinity,
);
const first = floors.indexOf(smallest(floors));

function drawPlots(report) {
  drawRoofline(report);
  drawLiveBytes(report);
}

function show(report) {
  find("#sizes").textContent = [data.comparison ? "" : report.device, report.sizes]
    .filter(Boolean)
    .join(" · ");
  find("#verdict").textContent = typeset(report.verdict);
  find("#fp4").textContent = report.fp4;
  find("#fp4").hidden = !report.fp4;
  find("#figures").replaceChildren(
    ...report.figures.map(({ name, value, note, alarming }) =>
      html(
        "div",
        {},
        html("dt", { class: "quiet" }, name),
        html("dd", { class: alarming ? "value alarm" : "value" }, typeset(value)),
        html("dd", { class: "quiet" }, note),
      ),
    ),
  );
  find("#advice").hidden = report.advice.length === 0;
  find("#advice ul").replaceChildren(...report.advice.map((text) => html("li", {}, typeset(text))));
  const facts = report.facts.map(([name, value]) => [name, typeset(value)]);
  find("#facts dl").replaceChildren(...factsOf(facts));
  drawBreakdown(report);
  drawGauge(report.memory);
  drawPlots(report);
  drawSteps(report);
}

function drawComparison({ verdict, columns, rows }) {
  const kind = (column) => ({ class: columns[column].is_figure ? "figure" : "" });
  const buttons = rows.map(([name], i) => html("button", { "aria-pressed": i === first }, name));
  buttons.forEach((button, i) =>
    button.addEventListener("click", () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      show(data.reports[i]);
    }),
  );
  const longest = largest(data.reports.map((report) => report.floor)) || 1;
  const headers = columns.map(({ title }, i) => html("th", { scope: "col", ...kind(i) }, title));
  const body = rows.map((cells, i) => {
    const { bound, floor } = data.reports[i];
    const [, time, ...others] = cells.map((cell, j) => html("td", kind(j), typeset(cell)));
    const length = html("td", { style: "width: 22%" }, bar(segment(bound, floor / longest)));
    return html("tr", {}, html("th", { scope: "row" }, buttons[i]), time, length, others);
  });
  headers.splice(2, 0, html("td"));
  find("#comparison .verdict").textContent = typeset(verdict);
  const head = html("thead", {}, html("tr", {}, headers));
  find("#comparison table").append(head, html("tbody", {}, body));
  find("#comparison").hidden = false;
}

document.title = `${data.title} · Ridgeline`;
find("#title").textContent = data.title;
if (data.comparison) drawComparison(data.comparison);
show(data.reports[first]);

// The plots are drawn in pixels, so that their text keeps its size in a narrow window.
let drawnWidth = find("main").clientWidth;
new ResizeObserver(() => {
  if (find("main").clientWidth === drawnWidth) return;
  drawnWidth = find("main").clientWidth;
  requestAnimationFrame(() => drawPlots(table.report));
}).observe(find("main"));
