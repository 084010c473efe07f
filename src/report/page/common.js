// Elements, figures and the tooltip. The scripts of this folder are joined into one module. Text
// from a model only ever becomes a text node or an attribute's value, so it cannot become markup.

const find = (selector) => document.querySelector(selector);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);

// Three digits and an SI prefix, as in the terminal.
function scaled(value, prefixes, unit) {
  let prefix = 0;
  for (; value >= 999.5 && prefix + 1 < prefixes.length; ++prefix) value /= 1000;
  const decimals = prefix === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${prefixes[prefix]}${unit}`;
}

const quantity = (value, unit) => scaled(value, ["", "k", "M", "G", "T", "P", "E"], unit);
const bytes = (value) => quantity(value, "B");
const seconds = (value) => scaled(value * 1e9, ["n", "µ", "m", ""], "s");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const shareOf = (row, report) => (report.seconds > 0 ? row.seconds / report.seconds : 0);

// For the round values on an axis: "10 G" rather than "10.0 G".
const round = (text) => text.replace(/\.0+ |(\.\d)0 /, "$1 ").trim();

// Sentences are written for a terminal, in ASCII.
const typeset = (text) =>
  text
    .replace(/(\d) us\b/g, "$1 µs")
    .replace(/(\d ?)x(?= )/g, "$1×")
    .replace(/(\d) (?=[nµm]?s\b|[kMGTP]?(B|FLOP)\b)/g, "$1\u00a0");

// So many of the longest groups have a number, which is the same in every chart.
const NUMBERED = 8;

// Only its shape tells where in the model a step such as "node_MatMul_147" is.
const nameOf = (row) => [
  row.label,
  /[/.]/.test(row.name) ? null : html("span", { class: "aside" }, row.shape.replaceAll("x", "×")),
];

const key = (tone, label) => html("span", { class: `key ${tone}` }, label);
const segment = (tone, share) => html("span", { class: tone, style: `width: ${100 * share}%` });
const bar = (...segments) => html("div", { class: "bar", "aria-hidden": true }, segments);

const factsOf = (facts) =>
  facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);

// Shows the lines that `linesAt(event)` gives beside the pointer.
function addTip(element, linesAt) {
  const tip = find("#tip");
  element.addEventListener("pointermove", (event) => {
    tip.replaceChildren(...linesAt(event).map((line) => html("div", {}, line)));
    tip.hidden = false;
    tip.style.left = "0";
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, room))}px`;
    tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 10)}px`;
  });
  element.addEventListener("pointerleave", () => (tip.hidden = true));
}

// Pointing at a group of steps in one chart lights it in the others too.
function linkGroup(element, rank) {
  element.dataset.rank = rank;
  for (const [event, lit] of [["pointerenter", true], ["pointerleave", false]]) {
    element.addEventListener(event, () => {
      for (const other of document.querySelectorAll(`[data-rank="${rank}"]`)) {
        other.classList.toggle("lit", lit);
      }
    });
  }
  return element;
}
