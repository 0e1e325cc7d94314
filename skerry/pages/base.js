"use strict";

// Elements, numbers and ticks. Users' text is only ever set as text.

const byId = (id) => document.getElementById(id);

function add(parent, tag, text = "") {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  return node;
}

function shape(parent, tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  parent?.append(node);
  return node;
}

function figure(value, digits = 4) {
  if (value === null || value === undefined) return "";
  const number = Number(value), size = Math.abs(number);
  if (size === Infinity) return number > 0 ? "∞" : "-∞";
  const rounded = Number(number.toPrecision(digits));
  return size && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

function roundTicks(low, high) {
  const rough = (high - low) / 6, unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((size) => size * unit >= rough * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// `low` and `high` are logarithms, and the ticks are not.
function logTicks(low, high) {
  const span = high - low, factors = span > 2.5 ? [1] : span > 0.8 ? [1, 2, 5] : null;
  if (!factors) return roundTicks(10 ** low, 10 ** high);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power += Math.ceil(span / 7)) {
    ticks.push(...factors.map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
}

// Sorts row numbers by a header's cells, the other way round on a second click. Empty cells come last.
function sortRows(rows, header, cells, isText) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const isEmpty = (index) => cells[index] === null || cells[index] === "";
  rows.sort((a, b) => isEmpty(a) - isEmpty(b) || (isEmpty(a) ? 0 : sign * compare(cells[a], cells[b])));
}
