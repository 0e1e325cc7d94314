
// The table. Only the rows in view exist.

const [about, stored, doseLists, plots] = JSON.parse(byId("data").textContent);
const columns = new Map(stored);
const ROW_HEIGHT = 44, HEAD_HEIGHT = 32, SPARE_ROWS = 4;
const rowAt = (index) => Object.fromEntries(stored.map(([name, cells]) => [name, cells[index]]));
const idNames = [...columns.keys()].slice(1, [...columns.keys()].indexOf("status"));
const curveAt = (index) => ({ ...plots[index], x: doseLists[plots[index].x], row: rowAt(index) });
const inWords = (text) => text.replaceAll("_", " ").replaceAll(";", ", ");

// The header, the column to sort by, the width in pixels, and the cell's text if not a figure.
const SHOWN = [
  ["Curve", "curve", 190, (row) => row.curve],
  ["", "", 108],
  ["Model", "model", 100, (row) => row.model || inWords(row.status)],
  ["Active", "active", 78, (row) => (row.active ? "yes" : "no")],
  ["EC50", "ec50", 96, (row) => row.ec50_text],
  [about.ic50, "ic50", 116, (row) => row.ic50_text],
  ["Effect", "effect", 72],
  ["Slope", "slope", 72],
  ["R²", "r2", 62],
  ["q", "q_value", 84],
  ["Flags", "flags", 0, (row) => inWords(row.flags)],
];
const CALLS = {
  "": () => true,
  active: (index) => columns.get("active")[index],
  inactive: (index) => !columns.get("active")[index],
  unfitted: (index) => columns.get("status")[index] !== "ok",
};
const searched = plots.map((_, index) => {
  const cells = ["curve", "status", "model", "flags"].map((name) => columns.get(name)[index]);
  return [...cells, inWords(cells.slice(1).join(" "))].join(" ").toLowerCase();
});
const scroller = byId("scroller");
let sorted = plots.map((_, index) => index), listed = sorted, chosen;

function define(list, pairs) {
  list.replaceChildren();
  for (const [term, text] of pairs.filter(([, text]) => text)) {
    add(list, "dt", term);
    add(list, "dd", text);
  }
}

function drawRows() {
  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const size = Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const body = byId("rows");
  body.replaceChildren();
  byId("extent").style.paddingTop = `${first * ROW_HEIGHT}px`;
  for (const index of listed.slice(first, first + size)) {
    const curve = curveAt(index), line = add(body, "tr");
    line.setAttribute("aria-selected", index === chosen);
    line.onclick = () => choose(index);
    for (const [, name, , text] of SHOWN) {
      const cell = add(line, "td", text ? text(curve.row) : figure(curve.row[name], 3));
      if (!name) cell.append(drawCurve(curve, false));
      else if (!text) cell.className = "number";
      cell.title = name && cell.textContent;
    }
  }
}

function choose(index) {
  chosen = index;
  drawRows();
  byId("detail").style.visibility = index === undefined ? "hidden" : "";
  if (index === undefined) return;
  const curve = curveAt(index), row = curve.row;
  byId("curve").textContent = row.curve;
  byId("plot").replaceChildren(drawCurve(curve, true));
  byId("flags").replaceChildren();
  for (const flag of row.flags.split(";").filter(Boolean)) add(byId("flags"), "li", about.flags[flag]);
  const estimate = (name, text = figure(row[name])) => {
    const ends = [figure(row[`${name}_low`], 3), figure(row[`${name}_high`], 3)];
    return text && ends.every(Boolean) ? `${text} (95%: ${ends.join(" to ")})` : text;
  };
  const potency = (name) => {
    if (row[name] > row.max_dose) return `> ${figure(row.max_dose, 6)}`;
    if (row[name] !== null && row[name] < row.min_dose) return `< ${figure(row.min_dose, 6)}`;
    return estimate(name);
  };
  const levels = [...columns.keys()].filter((name) => /^ec[\d.]+$/.test(name) && name !== "ec50");
  const others = ["emin", "emax", "slope", "asymmetry", "width", "return_slope", "beta", "rate"];
  define(byId("values"), [
    ...idNames.map((name) => [name, row[name]]),
    ["Model", row.model || `not fitted: ${inWords(row.status)}`],
    ["Active", (row.active ? "yes" : "no") + (row.q_value === null ? "" : ` (q = ${figure(row.q_value, 2)})`)],
    ["EC50, relative", row.ec50 === null ? row.ec50_text : potency("ec50")],
    [`IC50, at ${figure(row.ic50_level)}`, row.ic50_text],
    ...levels.map((name) => [name.toUpperCase(), potency(name)]),
    ...[...others, "effect", "noise"].map((name) =>
      [name[0].toUpperCase() + inWords(name.slice(1)), estimate(name)]),
    ["AUC", figure(row.auc)],
    ["R²", figure(row.r2)],
    ["Points", row.n + (row.n_missing ? `, and ${row.n_missing} missing` : "")],
    ["Repeats", row.n_repeats],
    ["Discounted", row.discounted],
  ]);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/), call = CALLS[byId("call").value];
  listed = sorted.filter((i) => call(i) && words.every((word) => searched[i].includes(word)));
  byId("count").textContent =
    `${listed.length.toLocaleString("en")} of ${plots.length.toLocaleString("en")}`;
  byId("extent").style.height = `${HEAD_HEIGHT + listed.length * ROW_HEIGHT}px`;
  scroller.scrollTop = 0;
  choose(listed[0]);
}

// A potency that is only known to be beyond the doses sorts first or last.
function sortKeys(name) {
  return columns.get(name).map((value, i) => {
    const sign = columns.get(`${name}_text`)?.[i][0];
    if (value !== null || !"<>".includes(sign)) return value;
    return sign === "<" ? 0 : Number.MAX_VALUE;
  });
}

function sortBy(name, header) {
  sortRows(sorted, header, sortKeys(name), ["curve", "model", "flags"].includes(name));
  filter();
}

function step(event) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key], place = listed.indexOf(chosen) + move;
  if (!move) return;
  event.preventDefault();
  if (listed[place] === undefined) return;
  const lowest = HEAD_HEIGHT + (place + 1) * ROW_HEIGHT - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), place * ROW_HEIGHT);
  choose(listed[place]);
}

document.title = `${about.name}: dose-response curves`;
byId("name").textContent = about.name;
const [total, active, here] = [about.curves, about.active, plots.length].map((n) => n.toLocaleString("en"));
byId("headline").textContent = `${total} curve${about.curves > 1 ? "s" : ""}, ${active} active.` +
  (here === total ? "" : ` This page holds the ${here} with the strongest evidence; curves.csv holds all.`);
define(byId("facts"), about.facts);
byId("facts").parentNode.open = about.facts.some(([label]) => ["Check", "Warning", "No IC50"].includes(label));
for (const [title, name, width, text] of SHOWN) {
  const header = add(byId("head"), "th");
  if (width) header.style.width = `${width}px`;
  if (name && !text) header.className = "number";
  if (name) add(header, "button", title).onclick = () => sortBy(name, header);
}
byId("search").oninput = byId("call").onchange = filter;
scroller.onscroll = window.onresize = drawRows;
scroller.onkeydown = byId("search").onkeydown = step;
filter();
