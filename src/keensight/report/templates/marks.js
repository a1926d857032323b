// Confirm and dismiss marks. They are kept in this browser, under a key made from the sightings.
const data = document.getElementById("sightings");
const rows = JSON.parse(data.textContent);
const key = `keensight-marks-${data.dataset.key}`;
let marks = {};
try {
  marks = JSON.parse(localStorage.getItem(key)) || {};
} catch {} // storage may be switched off; marks then last until the page closes

function show() {
  for (const { id } of rows) {
    for (const element of document.querySelectorAll(`#sighting-${id}, #pin-${id}`)) element.dataset.mark = marks[id] || "";
    for (const button of document.querySelectorAll(`#sighting-${id} button`)) {
      button.setAttribute("aria-pressed", marks[id] === button.value);
    }
  }
  const count = mark => rows.filter(row => marks[row.id] === mark).length;
  document.getElementById("tally").textContent = `${count("confirmed")} confirmed, ${count("dismissed")} dismissed.`;
}

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = name;
  link.click();
}

function cell(value) {
  // A spreadsheet would run a file name that starts like a formula.
  return typeof value === "string" ? `"${value.replace(/^(?=[\s=+\-@])/, "'").replaceAll('"', '""')}"` : value ?? "";
}

for (const button of document.querySelectorAll(".cards button")) {
  button.addEventListener("click", () => {
    const id = button.closest("figure").dataset.id;
    marks[id] = marks[id] === button.value ? undefined : button.value;
    try {
      localStorage.setItem(key, JSON.stringify(marks));
    } catch {}
    show();
  });
}
document.getElementById("export-csv").addEventListener("click", () => {
  const columns = ["id", "mark", "score", "latitude", "longitude", "major", "stamp", "source", "format_version"];
  const lines = rows.map(row => columns.map(name => cell({ ...row, mark: marks[row.id] }[name])));
  download("marks.csv", [columns, ...lines].map(line => `${line}\r\n`).join(""));
});
document.getElementById("export-geojson").addEventListener("click", () => {
  const features = rows.filter(row => marks[row.id] === "confirmed").map(row => ({
    type: "Feature",
    geometry: "latitude" in row ? { type: "Point", coordinates: [row.longitude, row.latitude] } : null,
    properties: { ...row, title: `Sighting ${row.id}`, mark: "confirmed" },
  }));
  download("confirmed.geojson", JSON.stringify({ type: "FeatureCollection", format_version: 1, features }));
});
show();
