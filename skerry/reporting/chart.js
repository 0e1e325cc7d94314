
// Draws a chart as SVG. It is styled by attributes alone, so that it can be saved as it is.

const LETTER = 6.2, ROW = 17; // the width of a character, and the height of a named row
const paint = (colour) => (colour === "ink" ? "currentColor" : colour);
const tickText = (value) => {
  const [plain, power] = [figure(value, 12), Number(value.toPrecision(12)).toExponential()];
  return (plain.length > 5 && power.length < plain.length ? power : plain).replace("e+", "e");
};
let clips = 0;

// Maps values to the pixels from `from` to `to`, and chooses as many ticks as have room there.
function axis([label, log, linearBelow, names, whole], values, from, to, isAcross) {
  const bent = (v) => (v <= linearBelow ? v / linearBelow / 2 : 0.5 + Math.log10(v / linearBelow));
  const warp = linearBelow ? bent : log ? Math.log10 : (v) => v;
  const warped = values.filter((v) => v !== null).map(Number).map(warp).filter(Number.isFinite);
  let [low, high] = warped.length ? [least(warped), most(warped)] : [0, 1];
  if (linearBelow) [low, high] = [0, Math.max(high, 0.5)];
  const room = (high - low) * 0.05 || (log || whole ? 0.5 : Math.abs(high) * 0.05 || 1);
  [low, high] = names.length ? [-0.5, names.length - 0.5] : [low - room, high + room];
  const at = (v) => from + ((warp(Number(v)) - low) / (high - low)) * (to - from);
  let ticks;
  if (names.length) ticks = names.map((_, place) => place);
  else if (linearBelow) {
    const floor = Math.log10(linearBelow);
    ticks = [0, ...logTicks(floor - 1e-9, floor + high - 0.5).filter((v) => v >= linearBelow * 0.999)];
  } else ticks = log ? logTicks(low, high) : roundTicks(low, high).filter((v) => !whole || Number.isInteger(v));
  const text = (v) => (names.length ? names[v] : tickText(v));
  const longest = most(ticks.map((v) => text(v).length));
  const isSlanted = isAcross && names.length > 0 && (longest + 1) * LETTER * names.length > to - from;
  const needs = isAcross && !isSlanted ? (longest + 1) * LETTER : 13;
  const fits = (step) => ticks.every((v, i) => i % step || i < step || Math.abs(at(v) - at(ticks[i - step])) >= needs);
  let step = 1;
  while (!fits(step)) step++;
  return { label, names, at, text, isSlanted, ticks: ticks.filter((_, i) => i % step === 0) };
}

function drawMark(svg, { kind, colour, x, y, z, names }, across, up) {
  const [X, Y] = [across.at, up.at].map((at) => (v) => Math.max(-1e5, Math.min(1e5, at(v))).toFixed(1));
  const isKnown = (i) => [x, y, z ?? y].every((v) => v[i] !== null) && !isNaN(X(x[i]) - Y(y[i]) - Y((z ?? y)[i]));
  const runs = [[]];
  x.forEach((_, i) => (isKnown(i) ? runs.at(-1).push(i) : runs.push([])));
  const known = runs.flat(), spot = (i, heights = y) => `${X(x[i])} ${Y(heights[i])}`;
  const stroke = (d, width, more) => shape(svg, "path", {
    class: kind, d, fill: "none", stroke: paint(colour), "stroke-width": width, "stroke-linejoin": "round", ...more,
  });
  const joined = (points) => runs.filter((run) => run.length).map((run) => `M${points(run).join("L")}`).join("");
  const each = (piece) => known.map((i) => `M${spot(i)}${piece(i)}`).join("");
  const line = () => joined((run) => run.map((i) => spot(i)));
  const area = (opacity) => shape(svg, "path", {
    class: kind, fill: paint(colour), opacity,
    d: joined((run) => [...run.map((i) => spot(i)), ...run.toReversed().map((i) => spot(i, z))]),
  });
  const dots = () => known.forEach((i) => {
    const r = known.length > 400 ? 1.4 : 2.4;
    const point = shape(svg, "circle", { cx: X(x[i]), cy: Y(y[i]), r, fill: paint(colour), opacity: 0.85 });
    shape(point, "title", {}, `${names ? `${names[i]}: ` : ""}${across.text(x[i])}, ${up.text(y[i])}`);
  });
  const [wide, high] = [across.at(1) - across.at(0), up.at(1) - up.at(0)];
  ({
    line: () => stroke(line(), 1.7),
    faint: () => stroke(line(), 1, { opacity: 0.4 }),
    dashed: () => stroke(line(), 1.1, { "stroke-dasharray": "4 3" }),
    bars: () => stroke(each((i) => `V${Y(z[i])}`), 1, { opacity: 0.5 }),
    levels: () => stroke(each(() => "m-9 0h18"), 2),
    below: () => stroke(each(() => "m-4 -3h8l-4 7z"), 1.2),
    above: () => stroke(each(() => "m-4 3h8l-4 -7z"), 1.2),
    band: () => area(0.32),
    halo: () => area(0.14),
    points: dots,
    named: dots,
    frame: () => {},
    cells: () => known.forEach((i) => {
      const cell = shape(svg, "rect", {
        x: X(x[i] - 0.5), y: Y(y[i] - 0.5), width: wide - 1, height: high - 1,
        fill: z[i] > 0 ? "#d6604d" : "#4393c3", "fill-opacity": Math.abs(z[i]),
      });
      shape(cell, "title", {}, `${up.text(y[i])} with ${across.text(x[i])}: ${z[i]}`);
      const place = { x: X(x[i]), y: +Y(y[i]) + 4, "text-anchor": "middle", "pointer-events": "none" };
      if (wide > 34 && x[i] !== y[i]) shape(svg, "text", place, z[i].toFixed(2).replace("-0.00", "0.00"));
    }),
  })[kind]();
}

// `room` is the width in pixels. The chart is drawn at that size, so that its text keeps its own.
function drawChart([title, subtitle, xScale, yScale, stored, legend], arrays, block, room, note = "") {
  const marks = stored.map(([kind, colour, framed, x, y, z]) => ({
    kind, colour, framed, x: arrays[x], y: arrays[y],
    ...(kind === "named" ? { names: arrays[z].map((place) => block.names[place]) } : { z: arrays[z] }),
  }));
  const shorter = new Map(block.short), short = (text) => shorter.get(text) ?? text;
  const longest = (texts) => LETTER * most([0, ...texts.map((text) => short(text).length)]);
  const rows = yScale[3], isMatrix = marks.some((mark) => mark.kind === "cells");
  const lines = subtitle ? subtitle.split("\n") : [], pitch = isMatrix ? Math.min(40, Math.max(ROW, 640 / rows.length)) : ROW;
  const top = 25 + 13 * Math.max(lines.length, block.wide ? 0 : 1);
  const bottom = top + (rows.length ? pitch * rows.length : block.wide ? Math.min(250, room * 0.6) : 150);
  const framed = marks.filter((mark) => mark.framed);
  const heights = framed.flatMap((mark) => mark.y.concat(mark.z ?? []));
  const up = axis(yScale, heights, ...(rows.length ? [top, bottom] : [bottom, top]), false);
  const left = Math.max(rows.length ? 0 : 46, longest(up.ticks.map(up.text)) + (up.label ? 26 : 12));
  const width = isMatrix ? Math.max(300, left + pitch * rows.length + 12) : Math.max(room, left + 100);
  const right = isMatrix ? left + pitch * rows.length : width - 14;
  const across = axis(xScale, framed.flatMap((mark) => mark.x), left, right, true);
  const isSlanted = isMatrix || across.isSlanted, foot = bottom + (isSlanted ? 8 + longest(across.names) : 16);

  const svg = shape(null, "svg", {
    class: isMatrix ? "matrix" : "", role: "img", "aria-label": `${title} ${subtitle}`.trim(),
    fill: "currentColor", "font-family": "Helvetica, Arial, sans-serif", "font-size": 11,
  });
  const rule = (d, opacity) => shape(svg, "path", { d, stroke: "currentColor", fill: "none", opacity });
  const write = (x, y, anchor, text, more) => {
    const node = shape(svg, "text", { x, y, "text-anchor": anchor, ...more }, short(text));
    if (short(text) !== text) shape(node, "title", {}, text);
  };
  const start = Math.max(2, Math.min(rows.length ? 4 : left, width - 1.1 * longest([title, ...lines])));
  write(start, 15, "start", title, { "font-size": 12.5, "font-weight": "bold" });
  lines.forEach((line, place) => write(start, 30 + 13 * place, "start", line, { opacity: 0.75 }));
  for (const tick of up.ticks) {
    if (!isMatrix) rule(`M${left} ${up.at(tick)}H${right}`, 0.08);
    write(left - 6, up.at(tick) + 4, "end", up.text(tick));
  }
  for (const tick of isMatrix ? rows.keys() : across.ticks) {
    if (!isMatrix) rule(`M${across.at(tick)} ${bottom}v4`, 0.6);
    if (!isSlanted) write(across.at(tick), bottom + 16, "middle", across.text(tick));
    else write(0, 0, "end", across.text(tick), { transform: `translate(${across.at(tick) + 4} ${bottom + 8}) rotate(-${longest(across.names) > 2 * left ? 90 : 60})` });
  }
  if (!isMatrix) rule(`M${left} ${top}V${bottom}H${right}`, 0.6);
  const middle = Math.min((left + right) / 2, width - longest([across.label]) / 2);
  write(middle, foot + 15, "middle", across.label);
  write(0, 0, "middle", up.label, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` });
  if (note) write(width - 2, foot + 29, "end", note, note.endsWith("poor") ? { fill: "#d62728" } : { opacity: 0.75 });

  const clip = shape(svg, "clipPath", { id: `clip${++clips}` });
  shape(clip, "rect", { x: left, y: top, width: right - left, height: bottom - top });
  const inside = shape(svg, "g", { "clip-path": `url(#${clip.id})` });
  for (const mark of marks) drawMark(inside, mark, across, up);

  let [x, y] = [Infinity, foot + (note ? 29 : 16)];
  const keys = isMatrix ? [["+1", "#d6604d"], ["−1", "#4393c3"]] : legend;
  for (const [label, colour] of keys) {
    const size = 22 + longest([label]);
    if (x + size > right - 24) [x, y] = [Math.max(48, Math.min(left, 62)), y + 15];
    shape(svg, "rect", { x, y: y - 8, width: 9, height: 9, rx: 2, fill: paint(colour) });
    write(x + 13, y, "start", label);
    x += size;
  }
  for (const [name, value] of [["width", width], ["height", y + 6], ["viewBox", `0 0 ${width} ${y + 6}`]]) {
    svg.setAttribute(name, value);
  }
  return svg;
}
