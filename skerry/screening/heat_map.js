
// Draws a plate's raw readings as SVG. With no `room`, which is the width in pixels, it is a thumbnail.

const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const ROLES = ["sample", "control", "positive"];
const rowName = (row) => (row < 26 ? "" : "A") + String.fromCharCode(65 + (row % 26));

function shade(share) {
  const place = share * (RAMP.length - 1), below = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[below].map((part, i) => Math.round(part + (RAMP[below + 1][i] - part) * (place - below)))})`;
}

function drawPlate({ plate, map }, room, open) {
  const [rows, across, wells, readings, roles, curves, doses] = map;
  const [left, top] = room ? [24, 18] : [0, 1], side = room ? Math.min(56, (room - left) / across) : 36 / rows;
  const [width, height] = [left + side * across, top + side * rows + (room ? 48 : 1)];
  const svg = shape(null, "svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Plate ${plate}` });
  const known = readings.filter((value) => value !== null), [low, high] = [least(known), most(known)];
  const label = (x, y, anchor, text) => shape(svg, "text", { x, y, "text-anchor": anchor }, text);
  wells.forEach((well, i) => {
    const [row, column] = [Math.floor(well / across), well % across], gap = room ? Math.min(1.5, side / 12) : 0;
    const cell = shape(svg, "rect", {
      x: left + column * side + gap, y: top + row * side + gap, width: side - 2 * gap, height: side - 2 * gap,
      fill: readings[i] === null ? "transparent" : shade((readings[i] - low) / (high - low) || 0),
    });
    if (!room) return;
    const id = columns.get("curve")[curves[i]], holds = roles[i] ? ["", "vehicle", "positive control"][roles[i]] : id;
    cell.setAttribute("class", `well ${ROLES[roles[i]]}`);
    cell.setAttribute("stroke-width", gap * 1.3);
    const words = [holds, !roles[i] && inUnit(figure(doses[i])), figure(readings[i], 6) || "no reading"];
    shape(cell, "title", {}, `${rowName(row)}${column + 1}: ${words.filter(Boolean).join(", ")}`);
    if (id !== undefined) cell.onclick = () => open(curves[i]);
  });
  if (!room) return svg;
  for (let column = 0; column < across; column += Math.ceil(18 / side)) label(left + (column + 0.5) * side, 12, "middle", column + 1);
  for (let row = 0; row < rows; row += Math.ceil(13 / side)) label(left - 4, top + (row + 0.5) * side + 4, "end", rowName(row));
  const step = (width - left) / 40, y = top + side * rows + 12;
  for (let i = 0; i < 40; i++) shape(svg, "rect", { x: left + i * step, y, width: step + 0.5, height: 10, fill: shade(i / 39) });
  if (known.length) for (const [x, anchor, text] of [[left, "start", figure(low)], [(left + width) / 2, "middle", about.raw], [width, "end", figure(high)]]) {
    label(x, y + 24, anchor, text);
  }
  return svg;
}
