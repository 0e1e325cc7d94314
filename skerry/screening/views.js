
// The lists that the page can show: their rows, columns, filters and panels.

// A column has a header, the field to sort by, a width in pixels, the widest list that leaves it
// out (see page.css), and its cell's text if that is no plain figure.
const column = (title, name, width, kind = "", text) => ({ title, name, width, kind, text });
const thumbnail = (draw, kind) => ({ title: "", width: 108, kind, draw });
const ends = (title, name) => ({ title: `${title}, 95%`, width: 120, kind: "printed", isFigure: true, text: (row) => interval(row, name) });
const named = (title, name, kind = "") => column(title, name, 0, `name ${kind}`, (row) => row[name] ?? "");
const FLAGS = column("Flags", "flags", 0, "flags", (row) => inWords(row.flags));
const field = (name) => (index) => columns.get(name)[index];
const everyCurve = plots.map((_, index) => index);

const flagCounts = new Map();
for (const flag of columns.get("flags").flatMap((text) => text.split(";")).filter(Boolean)) {
  flagCounts.set(flag, (flagCounts.get(flag) ?? 0) + 1);
}
const hasFlag = (flag) => (i) => field("flags")(i).split(";").includes(flag);
const isShifted = (i) => field("ratio_q_value")(i) !== null && field("ratio_q_value")(i) <= about.fdr;

// Each menu's choices have a value, a label and a test.
const MENUS = {
  call: [
    ["", "All curves"],
    ["active", "Active", field("active")],
    ["inactive", "Not active", (i) => !field("active")(i)],
    ["unfitted", "Not fitted", (i) => field("status")(i) !== "ok"],
  ],
  shift: [
    ["", "All pairs"],
    ["higher", "EC50 is higher", (i) => isShifted(i) && field("ratio")(i) > 1],
    ["lower", "EC50 is lower", (i) => isShifted(i) && field("ratio")(i) < 1],
    ["same", "No shift shown", (i) => !isShifted(i) && field("ratio")(i) !== null],
    ["none", "Not compared", (i) => field("ratio")(i) === null],
  ],
  direction: [
    ["", "Any direction"],
    ["falling", "Falling", (i) => field("effect")(i) < 0],
    ["rising", "Rising", (i) => field("effect")(i) > 0],
  ],
  flag: [
    ["", "Any flags"],
    ["none", "No flag", (i) => !field("flags")(i)],
    ...[...flagCounts].map(([flag, count]) => [flag, `${inWords(flag)} (${grouped(count)})`, hasFlag(flag)]),
    ...[...flagCounts.keys()].map((flag) => [`-${flag}`, `without ${inWords(flag)}`, (i) => !hasFlag(flag)(i)]),
  ],
};

const ofCurves = {
  rowAt, field, show: showCurve, id: field("curve"),
  parts: (i) => idNames.map((name) => field(name)(i)),
  words(i) {
    const cells = ["status", "model", "flags"].map((name) => field(name)(i)).join(" ");
    return `${field("curve")(i)} ${cells} ${inWords(cells)}`;
  },
};
const VIEWS = [
  {
    ...ofCurves, title: "Curves", rows: everyCurve, controls: ["call", "direction", "effect", "flag"],
    columns: [
      named("Curve", "curve"),
      thumbnail((i) => drawCurve(curveAt(i)), "narrow"),
      column("Model", "model", 84, "middle", (row) => row.model || inWords(row.status)),
      column("Active", "active", 58, "middle", (row) => (row.active ? "yes" : "no")),
      column(withUnit("EC50"), "ec50", 76, "", (row) => row.ec50_text),
      column(about.ic50, "ic50", 92, "", (row) => row.ic50_text),
      column("Effect", "effect", 60, "narrow"),
      column("Slope", "slope", 62, "wide"),
      column("R²", "r2", 56, "wide"),
      column("q", "q_value", 72, "middle"),
      ends("EC50", "ec50"),
      ends("IC50", "ic50"),
      FLAGS,
    ],
  },
  {
    ...ofCurves, title: "Comparisons", controls: ["shift", "direction", "effect", "flag"],
    rows: everyCurve.filter((i) => about.compare && field("reference")(i) !== null),
    columns: [
      named("Curve", "curve"),
      thumbnail((i) => drawCurve(curveAt(i), referenceOf(rowAt(i))), "narrow"),
      named("Reference", "reference", "wide"),
      column("EC50 ratio", "ratio", 92, "", (row) => row.ratio_text || inWords(row.comparison)),
      { ...ends("Ratio", "ratio"), kind: "narrow" },
      column("p", "ratio_p_value", 76),
      column("q", "ratio_q_value", 76, "middle"),
      FLAGS,
    ],
  },
  {
    title: "Plates", rows: plates.map((_, index) => index), controls: [],
    rowAt: (i) => plates[i], field: (name) => (i) => plates[i][name] ?? null, id: (i) => plates[i].name,
    parts: (i) => [plates[i].plate], words: (i) => `${plates[i].name} ${inWords(plates[i].status ?? "")}`,
    show: (i) => showPlate(i, openCurve),
    columns: [
      named("Plate", "name"),
      { ...thumbnail((i) => (plates[i].map ? drawPlate(plates[i]) : ""), ""), width: 68 },
      column("Status", "status", 90, "", (row) => inWords(row.status ?? "")),
      column("Z′", "z_prime", 60),
      column("Vehicle", "control_mean", 80, "narrow"),
      column("sd", "control_sd", 70, "narrow"),
      column("Positive", "positive_mean", 80, "narrow"),
      column("sd", "positive_sd", 70, "narrow"),
    ],
  },
].filter((view) => view.rows.length);
