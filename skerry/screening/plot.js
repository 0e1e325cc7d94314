
// Draws a curve as SVG: a thumbnail for its row, or a full plot with axes.

// The fitted response at dose zero, and then evenly in log dose.
function fittedLine([low, high, packed]) {
  const bytes = atob(packed);
  return Array.from({ length: bytes.length / 2 }, (_, i) => {
    const level = bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1);
    return low + ((high - low) * level) / 65535;
  });
}

// A curve has the points x, y and sd, the discounted ones `out`, the line `fit`, and its `row`.
// It `isAnchored` if the fit starts from the untreated level, which no point may show.
function traced(curve) {
  const { x, y, sd, fit, row, isAnchored } = curve, [atZero, ...line] = fit ? fittedLine(fit) : [];
  const isOffset = row.flags.includes("vehicle_offset"), hasZero = x.includes(0) || isAnchored;
  const startsAtZero = fit && hasZero && !isOffset;
  const bars = sd ? y.flatMap((value, i) => [value - sd[i], value + sd[i]]) : [];
  const heights = y.concat(line, bars, startsAtZero ? [atZero] : []);
  return { ...curve, atZero, line, isOffset, hasZero, startsAtZero, heights };
}

// With no `room`, which is the width in pixels, this is a thumbnail.
function drawCurve(curve, reference, room) {
  const [width, height] = room ? [room, Math.round(Math.min(room * 0.75, 340))] : [96, 38];
  const [left, right, top, bottom] = room ? [58, width - 14, 14, height - 40] : [4, 92, 3, 35];
  const svg = shape(null, "svg", {
    viewBox: `0 0 ${width} ${height}`, width, height, role: "img",
    class: curve.row.active ? "active" : "inactive", "aria-label": `Plot of ${curve.row.curve}`,
  });
  if (!curve.x.length) {
    shape(svg, "text", { x: left, y: height / 2 + 4 }, "no points");
    return svg;
  }
  // A zero dose has no place on a log scale, so it stands apart, before a break in the axis.
  const curves = [reference, curve].filter(Boolean).map(traced), hasZero = curves.some((each) => each.hasZero);
  const logs = curves.flatMap(({ x }) => x.filter((dose) => dose > 0).map(Math.log10));
  const [first, last] = logs.length ? [least(logs), most(logs)] : [0, 0];
  const margin = (last - first) * 0.04 || 0.5, gap = hasZero ? (right - left) * 0.13 : 0;
  const atLog = (log) =>
    left + gap + ((log - first + margin) / (last - first + 2 * margin)) * (right - left - gap);
  const atDose = (dose) => (dose > 0 ? atLog(Math.log10(dose)) : left + gap * 0.35);
  const heights = curves.flatMap((each) => each.heights), [lowest, highest] = [least(heights), most(heights)];
  const spare = Math.max((highest - lowest) * 0.06, Math.abs(highest) * 1e-5) || 1;
  const [floor, ceiling] = [lowest - spare, highest + spare];
  const atValue = (value) => bottom - ((value - floor) / (ceiling - floor)) * (bottom - top);
  const path = (kind, d, parent = svg) => shape(parent, "path", { class: kind, d });
  const label = (x, y, anchor, text) => shape(svg, "text", { x, y, "text-anchor": anchor }, text);

  if (room) {
    for (const tick of roundTicks(floor, ceiling)) {
      path("grid", `M${left} ${atValue(tick)}H${right}`);
      label(left - 6, atValue(tick) + 4, "end", figure(tick, 7));
    }
    const ticks = logs.length ? logTicks(first - margin, last + margin) : [];
    let end = -Infinity; // of the last label
    for (const tick of hasZero ? [0, ...ticks] : ticks) {
      const half = 3.6 * figure(tick).length;
      path("axis", `M${atDose(tick)} ${bottom}v5`);
      if (atDose(tick) - half < end) continue;
      label(atDose(tick), bottom + 18, "middle", figure(tick));
      end = atDose(tick) + half + 4;
    }
    path("axis", `M${left} ${top}V${bottom}h${gap * 0.7}M${left + gap} ${bottom}H${right}`);
    label((left + right) / 2, height - 4, "middle", withUnit("dose"));
    label(0, 0, "middle", about.response)
      .setAttribute("transform", `translate(11 ${(top + bottom) / 2}) rotate(-90)`);
  }
  for (const { x, y, sd, out = [], row, line, atZero, startsAtZero, isOffset } of curves) {
    const own = shape(svg, "g", { class: row === curve.row ? "" : "reference" });
    if (room && row.ec50 !== null && row.ec50 >= row.min_dose && row.ec50 <= row.max_dose) {
      if (row.ec50_low !== null && row.ec50_high !== null) {
        const from = atDose(Math.max(row.ec50_low, 10 ** (first - margin)));
        const to = atDose(Math.min(row.ec50_high, 10 ** (last + margin)));
        path("interval", `M${from} ${top}H${to}V${bottom}H${from}Z`, own);
      }
      path("guide", `M${atDose(row.ec50)} ${top}V${bottom}`, own);
      if (row === curve.row) label(atDose(row.ec50), top - 3, "middle", "EC50");
    }
    if (room && sd) x.forEach((dose, i) =>
      path("axis", `M${atDose(dose)} ${atValue(y[i] - sd[i])}V${atValue(y[i] + sd[i])}`, own));
    if (line.length) {
      const [from, to] = [row.min_dose, row.max_dose].map(atDose);
      const place = (i) => from + ((to - from) * i) / (line.length - 1);
      path("fit", "M" + line.map((value, i) => `${place(i)} ${atValue(value)}`).join("L"), own);
      if (startsAtZero) path("fit", `M${left} ${atValue(atZero)}h${gap * 0.7}`, own);
    }
    const stride = Math.ceil(x.length / (room ? 5000 : 60)), discounted = new Set(out);
    for (let i = 0; i < x.length; i += stride) {
      const isOut = discounted.has(i) || (x[i] === 0 && isOffset);
      const point = shape(own, "circle", {
        class: isOut ? "discounted" : "point", cx: atDose(x[i]), cy: atValue(y[i]), r: room ? 3.2 : 1.3,
      });
      if (room) shape(point, "title", {}, `dose ${figure(x[i], 6)}: ${figure(y[i], 6)}`);
    }
  }
  return svg;
}
