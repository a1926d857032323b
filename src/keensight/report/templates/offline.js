// The report that is one file. New marks are kept in this browser, and all of its tabs share them.
const data = JSON.parse(byId("search").textContent);
const slotOf = key => `keensight-mark-${key}`;
// What this browser has kept counts only until the station has changed that sighting too.
const written = new Map(data.rows.map(row => [row.key, JSON.stringify([row.mark, row.note])]));
const keptFor = key => {
  const kept = stored(slotOf(key));
  return kept?.over === written.get(key) ? kept.values : {};
};

const review = new Review({
  cropOf: row => row.crop,
  details: async row => row,
  save({ key, ...values }) {
    const isSaved = store(slotOf(key), { over: written.get(key), values: { ...keptFor(key), ...values } });
    review.update([{ key, ...values, unsaved: !isSaved }]);
  },
});
if (data.overview) L.imageOverlay(data.overview.picture, data.overview.bounds, { pane: "pictures" }).addTo(review.map.map);
review.map.setGround(data.map);
review.update(data.rows.map(row => ({ ...row, ...keptFor(row.key) })));
addEventListener("storage", () => review.update(data.rows.map(({ key }) => ({ key, ...keptFor(key) }))));
addEventListener("beforeprint", () => byId("sheets").hasChildNodes() || fillSheets([...review.rows.values()].filter(row => row.mark === "confirmed"), review.backend));

function download(name, text) {
  element("a", { href: URL.createObjectURL(new Blob([text])), download: name }).click();
}

function cell(value) {
  // A spreadsheet would run a text that starts like a formula.
  return typeof value === "string" ? `"${value.replace(/^(?=[\s=+\-@])/, "'").replaceAll('"', '""')}"` : value ?? "";
}

byId("export-csv").onclick = () => {
  const columns = ["id", "mark", "score", "latitude", "longitude", "major", "stamp", "source", "format_version", "note", "key"];
  const lines = [...review.rows.values()].map(row => columns.map(name => cell(row[name])));
  download("marks.csv", [columns, ...lines].map(line => `${line}\r\n`).join(""));
};
byId("export-geojson").onclick = () => {
  const features = [...review.rows.values()].filter(row => row.mark === "confirmed").map(({ crop, notations, ...row }) => ({
    type: "Feature",
    geometry: "latitude" in row ? { type: "Point", coordinates: [row.longitude, row.latitude] } : null,
    properties: { ...row, class: "Marker", title: `Sighting ${row.id}` },
  }));
  download("confirmed.geojson", JSON.stringify({ type: "FeatureCollection", format_version: 1, features }));
};
