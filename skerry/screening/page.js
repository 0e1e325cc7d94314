
// The list. Only the rows in view exist, except on paper.

const HEAD_HEIGHT = 32, SPARE_ROWS = 4, LONG_NAME = 30, LONG_FLAGS = 45, PRINTED_PLOTS = 1000;
const scroller = byId("scroller");
const rowHeight = () => parseFloat(getComputedStyle(scroller).getPropertyValue("--row"));
let view, listed, chosen;

const classOf = ({ kind, text, draw, isFigure }) => kind + (isFigure || !(text || draw) ? " number" : "");

function addCells(line, index, onPaper, withPlot = true) {
  const row = view.rowAt(index);
  for (const each of view.columns) {
    const cell = Object.assign(add(line, "td"), { className: classOf(each) });
    if (each.draw) {
      if (withPlot) cell.append(each.draw(index));
      continue;
    }
    const text = (cell.title = each.text ? each.text(row) : figure(row[each.name], 3));
    const box = Object.assign(add(cell, "div"), { className: text.length > LONG_NAME ? "long" : "" });
    for (const part of (onPaper ? text : shortName(text)).split(/(?<=\|)/)) box.append(part, document.createElement("wbr"));
  }
}

function drawRows() {
  const height = rowHeight(), body = byId("rows");
  byId("extent").style.height = `${HEAD_HEIGHT + listed.length * height}px`;
  const first = Math.max(0, Math.floor(scroller.scrollTop / height) - SPARE_ROWS);
  const size = Math.ceil(scroller.clientHeight / height) + 2 * SPARE_ROWS;
  body.replaceChildren();
  byId("extent").style.paddingTop = `${first * height}px`;
  for (const index of listed.slice(first, first + size)) {
    const line = add(body, "tr");
    line.setAttribute("aria-selected", index === chosen);
    line.onclick = () => choose(index, true);
    addCells(line, index);
  }
}

// On a narrow screen, the panel `opens` over the list.
function choose(index, opens = document.body.classList.contains("opened")) {
  chosen = index;
  document.body.classList.toggle("opened", opens && index !== undefined);
  drawRows();
  byId("detail").style.visibility = index === undefined ? "hidden" : "";
  if (index !== undefined) view.show(index);
}

// Returns the words for each filter that is set, with its test.
function tests() {
  const set = view.controls.filter((name) => byId(name).value !== "");
  return set.map((name) => {
    const value = byId(name).value;
    if (name === "effect") return [`an effect of ${value} or more`, (i) => Math.abs(field(name)(i)) >= Math.abs(value)];
    return MENUS[name].find(([own]) => own === value).slice(1);
  });
}

// A whole id comes first, whatever the filters. Then come the rows that have it as a part of theirs.
function filter() {
  const typed = byId("search").value.trim(), wanted = typed.toLowerCase(), words = wanted.split(/\s+/), all = tests();
  view.searched ??= new Map(view.rows.map((i) => [i, view.words(i).toLowerCase()]));
  const ranks = [[], [], [], []];
  for (const i of view.rows) {
    if (!words.every((word) => view.searched.get(i).includes(word))) continue;
    if (typed && view.id(i).toLowerCase() === wanted) ranks[view.id(i) === typed ? 0 : 1].push(i);
    else if (!all.every(([, test]) => test(i))) continue;
    else ranks[typed && view.parts(i).some((part) => part.toLowerCase() === wanted) ? 2 : 3].push(i);
  }
  listed = ranks.flat();
  byId("count").textContent = `${grouped(listed.length)} of ${grouped(view.rows.length)}`;
  scroller.scrollTop = 0;
  choose(listed[0], false);
}

// A value that is only known to be beyond the doses sorts first or last.
function sortBy({ name, kind }, header) {
  const keys = [];
  for (const i of view.rows) {
    const value = view.field(name)(i), sign = view.rowAt === rowAt && columns.get(`${name}_text`)?.[i][0];
    keys[i] = value !== null || !sign || !"<>".includes(sign) ? value : sign === "<" ? 0 : Number.MAX_VALUE;
  }
  sortRows(view.rows, header, keys, /name|flags/.test(kind) || ["model", "status"].includes(name));
  filter();
}

function showView(wanted) {
  view = wanted;
  document.querySelector("main").className = view.title.toLowerCase();
  for (const button of byId("views").children) button.ariaPressed = button.value === view.title;
  for (const name of [...Object.keys(MENUS), "effect"]) byId(name).hidden = !view.controls.includes(name);
  view.head ??= view.columns.map((each) => {
    const header = Object.assign(document.createElement("th"), { className: classOf(each) });
    if (each.width) header.style.width = `${each.width}px`;
    if (each.name) add(header, "button", each.title).onclick = () => sortBy(each, header);
    else header.textContent = each.title;
    return header;
  });
  byId("head").replaceChildren(...view.head);
  filter();
}

function openCurve(index) {
  byId("search").value = field("curve")(index);
  showView(VIEWS[0]);
  choose(index, true);
}

function step(event) {
  if (event.key === "Enter") choose(chosen, true);
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key], place = listed.indexOf(chosen) + move;
  if (!move) return;
  event.preventDefault();
  if (listed[place] === undefined) return;
  const lowest = HEAD_HEIGHT + (place + 1) * rowHeight() - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), place * rowHeight());
  choose(listed[place]);
}

// Paper gets every row that is listed, with every column and whole ids.
function preparePrint(isPrinting) {
  byId("printed").replaceChildren();
  if (!isPrinting) return;
  const typed = byId("search").value.trim(), withPlots = listed.length <= PRINTED_PLOTS;
  const filters = [...(typed ? [`matching “${typed}”`] : []), ...tests().map(([words]) => words.toLowerCase())];
  add(byId("printed"), "p", `${view.title}: ${byId("count").textContent}${filters.map((words) => `; ${words}`).join("")}.` +
    (withPlots ? "" : ` Plots are printed for lists of up to ${grouped(PRINTED_PLOTS)}.`));
  const table = add(byId("printed"), "table"), head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
  for (const each of view.columns) add(head, "th", each.title).className = classOf(each);
  for (const index of listed) addCells(add(body, "tr"), index, true, withPlots);
}

document.title = `${about.name}: dose-response curves`;
byId("name").textContent = about.name;
const [total, active, here] = [about.curves, about.active, plots.length].map(grouped);
byId("headline").textContent = `${total} curve${about.curves > 1 ? "s" : ""}, ${active} active.` +
  (here === total ? "" : ` This page holds the ${here} with the strongest evidence; curves.csv holds all.`);
const alerts = about.facts.filter(([label]) => ["Check", "Warning", "No IC50"].includes(label));
define(byId("facts"), [...new Set([...alerts, ...about.facts])]);
byId("facts").parentNode.open = alerts.length > 0;
scroller.className = everyCurve.some((i) => field("curve")(i).length > LONG_NAME || field("flags")(i).length > LONG_FLAGS) ? "tall" : "";
for (const [name, choices] of Object.entries(MENUS)) {
  for (const [value, label] of choices) add(byId(name), "option", label).value = value;
}
for (const each of VIEWS.length > 1 ? VIEWS : []) {
  Object.assign(add(byId("views"), "button", each.title), { value: each.title }).onclick = () => {
    if (each.rowAt !== view.rowAt) byId("search").value = "";
    showView(each);
  };
}
byId("filters").oninput = filter;
for (const name of Object.keys(MENUS)) byId(name).onchange = filter;
byId("back").onclick = () => choose(chosen, false);
scroller.onscroll = byId("facts").parentNode.ontoggle = drawRows;
window.onresize = () => choose(chosen);
scroller.onkeydown = byId("search").onkeydown = step;
window.onbeforeprint = window.onafterprint = (event) => preparePrint(event.type === "beforeprint");
matchMedia("print").onchange = (event) => event.matches !== byId("printed").hasChildNodes() && preparePrint(event.matches);
showView(VIEWS[0]);
