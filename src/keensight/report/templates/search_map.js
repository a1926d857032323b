// The map: pins, ellipses, tracks, and the ground that was searched.
const MARK_COLOURS = { "": "#e8301f", confirmed: "#1ac060", unsure: "#f0a000", dismissed: "#999" };
const MOST_ELLIPSES = 25;
const METRES_A_DEGREE = 111320;

class SearchMap {
  constructor(onPick) {
    this.map = L.map("map", { preferCanvas: true, maxZoom: 23, zoomSnap: 0.25, keyboard: false, zoomAnimation: false });
    this.map.attributionControl.setPrefix("Leaflet");
    this.map.setView([0, 0], 2);
    L.control.scale({ imperial: false }).addTo(this.map);
    // The ground has a canvas of its own, under the pins.
    this.map.createPane("ground").style.zIndex = 350;
    this.map.createPane("pictures").style.zIndex = 250;
    this.groundCanvas = L.canvas({ pane: "ground" });
    this.ground = L.featureGroup().addTo(this.map);
    this.ellipses = L.layerGroup().addTo(this.map);
    this.pins = new Map();
    this.onPick = onPick;
    this.places = L.latLngBounds([]);
    this.follows = true;
    for (const event of ["pointerdown", "wheel"]) byId("map").addEventListener(event, () => (this.follows = false));
    this.map.on("moveend", () => this.drawEllipses());
    new ResizeObserver(() => this.map.invalidateSize()).observe(byId("map"));
  }

  setGround({ tracks, areas }) {
    const style = { renderer: this.groundCanvas, interactive: false };
    this.ground.clearLayers();
    if (areas.length) {
      const world = [[-85, -180], [-85, 180], [85, 180], [85, -180]];
      L.polygon([world, ...areas.flat()], { ...style, color: "#fff", weight: 1, fillColor: "#000", fillOpacity: 0.5 }).addTo(this.ground);
    }
    L.polyline(tracks, { ...style, color: "#4ab0ff", weight: 2 }).addTo(this.ground);
    for (const place of [...tracks.flat(), ...areas.flat(2)]) this.places.extend(place);
    this.fit();
  }

  setPins(rows) {
    for (const row of rows.filter(row => "latitude" in row)) {
      const place = [row.latitude, row.longitude];
      const style = { fillColor: MARK_COLOURS[row.mark ?? ""], radius: row.mark === "dismissed" ? 3 : 6 };
      let pin = this.pins.get(row.key);
      if (pin) {
        pin.setLatLng(place).setStyle(style);
      } else {
        pin = L.circleMarker(place, { ...style, color: "#fff", weight: 1, fillOpacity: 1 }).addTo(this.map);
        pin.on("click", () => this.onPick(row.key));
        this.pins.set(row.key, pin);
      }
      pin.row = row;
      this.places.extend(place);
    }
    this.fit();
    this.drawEllipses();
  }

  choose(key) {
    this.chosen = this.pins.get(key);
    if (this.chosen) this.map.panInside(this.chosen.getLatLng(), { padding: [20, 20], animate: false });
    this.drawEllipses();
  }

  fit() {
    if (this.follows && this.places.isValid() && !(this.map.getZoom() > 2 && this.map.getBounds().contains(this.places))) {
      this.map.fitBounds(this.places, { padding: [15, 15], maxZoom: 20, animate: false });
    }
  }

  drawEllipses() {
    const view = this.map.getBounds();
    const shown = [...this.pins.values()].filter(pin => pin.row.mark !== "dismissed" && view.contains(pin.getLatLng()));
    this.ellipses.clearLayers();
    for (const { row } of shown.length <= MOST_ELLIPSES ? shown : []) this.addEllipse(row, MARK_COLOURS[row.mark ?? ""], 1);
    if (this.chosen) {
      this.addEllipse(this.chosen.row, "#ff0", 3);
      const label = element("b", { textContent: this.chosen.row.id });
      L.tooltip(this.chosen.getLatLng(), { content: label, direction: "top", offset: [0, -6], permanent: true }).addTo(this.ellipses);
    }
  }

  addEllipse(row, color, weight) {
    const bearing = (row.bearing * Math.PI) / 180;
    const outline = Array.from({ length: 36 }, (_, step) => {
      const along = row.major * Math.cos((step * Math.PI) / 18);
      const across = row.minor * Math.sin((step * Math.PI) / 18);
      const north = along * Math.cos(bearing) - across * Math.sin(bearing);
      const east = along * Math.sin(bearing) + across * Math.cos(bearing);
      return [row.latitude + north / METRES_A_DEGREE, row.longitude + east / METRES_A_DEGREE / Math.cos((row.latitude * Math.PI) / 180)];
    });
    L.polygon(outline, { renderer: this.groundCanvas, color, weight, fill: false, smoothFactor: 0, interactive: false }).addTo(this.ellipses);
  }
}
