
// Tables and galleries of charts. Only one page of each exists at a time.

const [arrays, blocks] = JSON.parse(byId("data").textContent);
const PRINTED_CHARTS = 120;
const grouped = (number) => number.toLocaleString("en");
const redraws = [], finders = []; // a gallery's finder shows the charts of a name, if it has any
let isPrinting = false;

// Adds a search, filters and pages. `draw` shows some items, and `view.update` follows `view.order`.
function pager(node, { title, filters, orders = [] }, words, size, printed, draw) {
  const bar = add(node, "div"), view = { order: words.map((_, index) => index) };
  const texts = words.map((text) => text.toLowerCase()), isLong = words.length > size;
  let listed, page;
  bar.className = "controls";
  if (title) add(bar, "h3", title);
  const control = (tag, label, text) => Object.assign(add(bar, tag, text), { ariaLabel: label, hidden: !isLong });
  const menu = (label, first, choices) => {
    const select = control("select", label);
    for (const text of [first, ...choices.map(([text]) => text)]) add(select, "option", text);
    select.hidden ||= !choices.length;
    return () => choices[select.selectedIndex - 1]?.[1];
  };
  const search = Object.assign(control("input", "Search"), { type: "search", placeholder: "Search" });
  const filter = menu("Show", "All", filters.map(([label, kept]) => [`${label} (${grouped(kept.length)})`, new Set(kept)]));
  const order = menu("Order", "In order", orders), count = control("output", "Shown");
  const back = control("button", "Previous page", "‹"), on = control("button", "Next page", "›");
  const show = () => {
    const first = isPrinting ? 0 : page * size, shown = listed.slice(first, first + (isPrinting ? printed : size));
    const range = shown.length ? `${grouped(first + 1)}–${grouped(first + shown.length)} of ${grouped(listed.length)}` : "None";
    count.textContent = range + (listed.length < words.length ? ` chosen from ${grouped(words.length)}` : "");
    [back.disabled, on.disabled] = [!page, first + size >= listed.length];
    draw(shown);
  };
  view.update = (isWhole) => {
    const wanted = search.value.toLowerCase().split(/\s+/), kept = filter();
    listed = (order() ?? view.order).filter((i) => (!kept || kept.has(i)) && wanted.every((word) => texts[i].includes(word)));
    // A search for X1 lists X1 before X10.
    const isExact = (i) => wanted.every((word) => !word || ` ${texts[i]} `.includes(` ${word} `));
    listed = [...listed.filter(isExact), ...(isWhole ? [] : listed.filter((i) => !isExact(i)))];
    if (search.value) search.hidden = count.hidden = false;
    page = 0;
    show();
  };
  view.find = (name) => {
    if (!texts.some((text) => ` ${text} `.includes(` ${name.toLowerCase()} `))) return false;
    search.value = name;
    bar.querySelector("select").selectedIndex = 0;
    view.update(true);
    node.scrollIntoView();
    return true;
  };
  bar.oninput = () => view.update();
  back.onclick = () => show(page--);
  on.onclick = () => show(page++);
  redraws.push(show);
  return view;
}

// Costs and parameters keep more digits than other figures, and counts keep all.
// `sure` is how many digits of a parameter its standard error leaves.
function cellText(name, cell, sure) {
  const digits = /cost|best|later/.test(name) ? 8 : /Value|from$|to$|est$|Median/.test(name) ? Math.min(15, Math.max(6, sure || 0)) : /χ|Corr/.test(name) ? 4 : 3;
  return digits === 3 && Number.isInteger(cell) && cell < 1e12 ? grouped(cell) : figure(cell, digits);
}

function table(node, block) {
  const columns = block.columns.filter(([, cells]) => cells.some((cell) => cell !== null && cell !== ""));
  const { Value: values, "Std. error": errors } = Object.fromEntries(columns);
  const isText = columns.map(([, cells]) => cells.some((cell) => typeof cell === "string" && !/^-?Infinity$/.test(cell)));
  const words = columns[0][1].map((_, row) =>
    columns.filter((_, place) => isText[place] || !place).map(([, cells]) => cells[row]).join(" "));
  if (columns.length < 7) node.style.maxWidth = "860px";
  const view = pager(node, block, words, block.size, block.printed, (shown) => {
    body.replaceChildren();
    for (const row of shown) {
      const line = add(body, "tr");
      const sure = errors?.[row] && 1 + Math.ceil(Math.log10(Math.abs(values[row] / errors[row])));
      columns.forEach(([name, cells], place) => {
        const cell = add(line, "td", isText[place] ? cells[row] : cellText(name, cells[row], sure));
        cell.className = !isText[place] ? "number" : name === "Note" ? "remark" : "";
        if (place || !block.galleries.length) return;
        cell.textContent = "";
        Object.assign(add(cell, "button", cells[row]), { className: "link", title: "Show its charts" })
          .onclick = () => block.galleries.some((gallery) => finders[gallery](cells[row]));
      });
    }
  });
  const grid = add(Object.assign(add(node, "div"), { className: "rows" }), "table");
  const head = add(add(grid, "thead"), "tr"), body = add(grid, "tbody");
  columns.forEach(([name, cells], place) => {
    const header = Object.assign(add(head, "th"), { className: isText[place] ? "" : "number" });
    add(header, "button", name).onclick = () => {
      sortRows(view.order, header, cells, isText[place]);
      view.update();
    };
  });
  view.update();
}

function save(svg) {
  const text = new XMLSerializer().serializeToString(svg).replace(/[\0-\x08\v\f\x0e-\x1f]/g, "\ufffd");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = `${svg.getAttribute("aria-label").replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 100)}.svg`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function gallery(node, block, place) {
  const { charts, wide, notes, keywords } = block;
  const words = charts.map(([title, subtitle, , y], index) =>
    [title, subtitle.replace(/^furthest: .*/m, ""), keywords[index], ...y[3]].join(" "));
  const view = pager(node, block, words, wide ? 4 : 12, wide ? PRINTED_CHARTS / 15 : PRINTED_CHARTS, (shown) => {
    grid.replaceChildren();
    const frames = shown.map(() => add(grid, "figure"));
    const room = isPrinting ? (wide ? 480 : 300) : frames[0]?.clientWidth;
    shown.forEach((index, i) => {
      const draw = (width, note) => drawChart(charts[index], arrays, block, width, note);
      frames[i].append(draw(room, notes[index]));
      Object.assign(add(frames[i], "button", "SVG"), { title: "Save as a vector figure", onclick: () => save(draw(wide ? 600 : 300)) });
    });
  });
  finders[place] = view.find;
  const grid = Object.assign(add(node, "div"), { className: wide ? "gallery wide" : "gallery" });
  view.update();
}

document.querySelectorAll(".block").forEach((node, place) => (blocks[place].charts ? gallery : table)(node, blocks[place], place));
let drawnWidth = innerWidth;
window.onresize = () => {
  if (drawnWidth !== (drawnWidth = innerWidth)) for (const redraw of redraws) redraw();
};
window.onbeforeprint = window.onafterprint = (event) => {
  isPrinting = event.type === "beforeprint";
  for (const folded of document.querySelectorAll("details")) folded.open = isPrinting;
  for (const redraw of redraws) redraw();
};
