
// The panel beside the list, which shows one curve or one plate.

function define(list, pairs) {
  list.replaceChildren();
  for (const [term, text] of pairs.filter(([, text]) => text)) {
    add(list, "dt", term);
    add(list, "dd", text);
  }
}

function showPanel(title, draw, key, warnings, pairs) {
  byId("curve").textContent = title;
  byId("plot").replaceChildren(draw(Math.max(260, byId("plot").clientWidth)) ?? "");
  if (key) add(byId("plot"), "p", key).className = "key";
  byId("flags").replaceChildren();
  for (const text of warnings) add(byId("flags"), "li", text);
  define(byId("values"), pairs);
}

function showCurve(index) {
  const curve = curveAt(index), row = curve.row, reference = referenceOf(row);
  const estimate = (name, text = figure(row[name])) =>
    text && interval(row, name) ? `${text} (95%: ${interval(row, name)})` : text;
  const isInside = (name) => row[name] !== null && row[name] >= row.min_dose && row[name] <= row.max_dose;
  const potency = (name) => {
    if (row[name] === null || isInside(name)) return estimate(name, inUnit(figure(row[name])));
    return inUnit(row[name] > row.max_dose ? `> ${figure(row.max_dose, 6)}` : `< ${figure(row.min_dose, 6)}`);
  };
  const levels = [...columns.keys()].filter((name) => /^ec[\d.]+$/.test(name) && name !== "ec50");
  const others = ["emin", "emax", "slope", "asymmetry", "width", "return_slope", "beta", "rate", "effect", "noise"];
  const isMean = row.n_repeats > 1 && row.ec50 !== row.ec50_pooled;
  const test = (p, q) => `p = ${figure(p, 2)}${q === undefined ? "" : `, q = ${figure(q, 2)}`}`;
  showPanel(
    row.curve, (room) => drawCurve(curve, reference, Math.min(room, 560)),
    reference && `In orange: ${reference.row.curve}`,
    row.flags.split(";").filter(Boolean).map((flag) => about.flags[flag]),
    [
      ...idNames.map((name) => [name, row[name]]),
      ["Model", row.model || `not fitted: ${inWords(row.status)}`],
      ["Active", (row.active ? "yes" : "no") + (row.q_value === null ? "" : ` (q = ${figure(row.q_value, 2)})`)],
      ["EC50 ratio", about.compare && (estimate("ratio", row.ratio_text) || inWords(row.comparison))],
      ["Test of a shift", about.compare && row.ratio !== null && test(row.ratio_p_value, row.ratio_q_value)],
      [isMean ? "EC50, geometric mean" : "EC50, relative", row.ec50 === null ? inUnit(row.ec50_text) : potency("ec50")],
      [`IC50, at ${figure(row.ic50_level)}`, estimate("ic50", inUnit(row.ic50_text))],
      ...["EC50", "IC50"].map((name) => [`p${name}`, /^\d/.test(row[`${name.toLowerCase()}_text`]) && estimate(`p${name.toLowerCase()}`)]),
      ...levels.map((name) => [name.toUpperCase(), potency(name)]),
      [`BMD, at ${row.bmr > 0 ? "+" : ""}${figure(row.bmr, 3)}`, potency("bmd") + (row.bmdl === null ? "" : ` (BMDL ${figure(row.bmdl, 3)})`)],
      ...others.map((name) => [name[0].toUpperCase() + inWords(name.slice(1)), estimate(name)]),
      ["Shared", about.share && row.p_shared !== null && `${about.share} (against separate fits, ${test(row.p_shared)})`],
      ["AUC", figure(row.auc)],
      ["R²", figure(row.r2)],
      ["Points", row.n + (row.n_missing ? `, and ${row.n_missing} missing` : "")],
      ...(curve.repeats ?? []).map(([name, ec50, ic50]) => [`Repeat ${name}`, `EC50 ${ec50 || "none"}, IC50 ${ic50 || "none"}`]),
      ["Discounted", row.discounted],
    ],
  );
}

function showPlate(index, open) {
  const plate = plates[index], controls = (name) =>
    plate[`${name}_n`] && `${figure(plate[`${name}_mean`])} ± ${figure(plate[`${name}_sd`], 3) || "?"} (sd), in ${plate[`${name}_n`]} wells`;
  showPanel(
    plate.name, (room) => plate.map && drawPlate(plate, room, open),
    plate.map ? "Controls are outlined, the positive ones in red. A well opens its curve." : about.noMap,
    { failed: ["Its controls failed."], wells_left_out: ["A wild control well was left out."] }[plate.status] ?? [],
    [
      ["Z′", figure(plate.z_prime, 3)],
      ["Z′ of the wells kept", plate.wells_left_out && figure(plate.z_prime_kept, 3)],
      ["Vehicle", controls("control")],
      ["Positive control", controls("positive")],
    ],
  );
}
