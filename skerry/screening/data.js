
// What the page holds. A curve or a plate is known by its place in these lists.

const [about, stored, doseLists, plots, [plates, heatMaps]] = JSON.parse(byId("data").textContent);
const maps = new Map(heatMaps);
for (const plate of plates) plate.map = maps.get(plate.plate);
const columns = new Map(stored);
const rowAt = (index) => Object.fromEntries(stored.map(([name, cells]) => [name, cells[index]]));
const idNames = [...columns.keys()].slice(1, [...columns.keys()].indexOf("status"));
const places = new Map(columns.get("curve").map((id, index) => [id, index]));
const curveAt = (index) => ({ ...plots[index], x: doseLists[plots[index].x], row: rowAt(index) });
const referenceOf = (row) => (about.compare && places.has(row.reference) ? curveAt(places.get(row.reference)) : undefined);

const inWords = (text) => text.replaceAll("_", " ").replaceAll(";", ", ");
const grouped = (number) => number.toLocaleString("en");
const shortName = (id) => (Object.hasOwn(about.short, id) ? about.short[id] : id);
const inUnit = (text) => (about.unit && /\d$/.test(text) ? `${text} ${about.unit}` : text);
const withUnit = (title) => (about.unit ? `${title} (${about.unit})` : title);

function interval(row, name) {
  const ends = [figure(row[`${name}_low`], 3), figure(row[`${name}_high`], 3)];
  return ends.every(Boolean) && /^(?![<>])./.test(row[`${name}_text`] ?? "0") ? ends.join(" to ") : "";
}
