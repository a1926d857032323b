// The frames at full resolution, with their boxes. A reviewer can go through them, and add a person.
class FrameViewer {
  constructor(onPick, onAdded, say) {
    this.map = L.map("frame", { crs: L.CRS.Simple, minZoom: -6, maxZoom: 3, zoomSnap: 0, keyboard: false, attributionControl: false, zoomAnimation: false, preferCanvas: true });
    this.map.setView([0, 0], 0);
    this.layers = L.layerGroup().addTo(this.map);
    Object.assign(this, { onPick, onAdded, say, counts: [], flight: 0, number: -1, requests: 0 });
    byId("previous").onclick = () => this.show(this.flight, this.number - 1);
    byId("next").onclick = () => this.show(this.flight, this.number + 1);
    byId("frame-number").onchange = event => this.show(this.flight, Number(event.target.value));
    byId("flight").onchange = event => this.show(event.target.selectedIndex, 0);
    byId("whole").onclick = () => this.bounds && this.map.fitBounds(this.bounds, { animate: false });
    byId("add").onclick = () => this.setAdding(!this.isAdding);
    this.map.on("click", event => this.isAdding && this.add(event.latlng));
    document.addEventListener("keydown", event => {
      if (!event.target.matches("input, select") && !event.altKey) ({ ArrowLeft: byId("previous"), ArrowRight: byId("next") })[event.key]?.click();
    });
    new ResizeObserver(() => this.map.invalidateSize()).observe(byId("frame"));
  }

  setCounts(counts) {
    this.counts = counts;
    byId("frame-number").max = Math.max(0, counts[this.flight] - 1);
    if (!counts.some(Boolean)) byId("frame-name").textContent = "No frames have been saved. A search with --no-bag saves none.";
  }

  setAdding(isAdding) {
    this.isAdding = byId("add").ariaPressed = isAdding;
    byId("add").textContent = isAdding ? "Now tap them" : "Add a person";
    byId("frame").classList.toggle("adding", isAdding);
  }

  showViews(row, { flight, views }) {
    const picture = view => element("img", { src: `sightings/${row.key}/views/${view.frame}`, alt: `Frame ${view.frame + 1}`, onclick: () => this.show(flight, view.frame, view.box) });
    byId("views").replaceChildren(...(views.length > 1 ? views.map(picture) : []));
    const middle = views[views.length >> 1];
    if (middle) return this.show(flight, middle.frame, middle.box);
    this.requests++;
    this.layers.clearLayers();
    this.bounds = null;
    byId("frame-name").textContent = "Its frame has not been saved.";
  }

  // With a box, it looks closely at that.
  async show(flight, number, box) {
    if (number < 0 || number >= this.counts[flight] && !box) return;
    Object.assign(this, { flight, number });
    const request = ++this.requests;
    const picture = element("img", { src: `frames/${flight}/${number}/picture?${this.epoch}` });
    byId("frame-name").textContent = "Loading the frame…";
    const patience = 60000;  // a busy computer may take long to open a flight's bag
    const [frame] = await Promise.all([ask(`frames/${flight}/${number}`, undefined, patience), picture.decode()]).catch(() => []);
    if (request !== this.requests) return;
    this.layers.clearLayers();
    this.bounds = frame && L.latLngBounds([-picture.naturalHeight, 0], [0, picture.naturalWidth]);
    byId("frame-name").textContent = frame ? `Frame ${number + 1} of ${this.counts[flight]}: ${frame.source}` : "That frame cannot be loaded.";
    if (!frame) return;
    const boundsOf = ([left, top, right, bottom]) => L.latLngBounds([-bottom, left], [-top, right]);
    L.imageOverlay(picture, this.bounds, { pane: "tilePane" }).addTo(this.layers);
    for (const hit of frame.hits) {
      const style = { color: String(hit.box) === String(box) ? "#ff0" : hit.key ? "#f55" : "#4ab0ff", weight: 2, fillOpacity: 0 };
      L.rectangle(boundsOf(hit.box).pad(0.3), style).on("click", () => hit.key && !this.isAdding && this.onPick(hit.key)).addTo(this.layers);
    }
    this.map.fitBounds(box ? boundsOf(box).pad(5) : this.bounds, { animate: false, maxZoom: 1.5 });
    byId("frame-number").value = number;
    byId("flight").selectedIndex = flight;
  }

  async add(spot) {
    if (!this.bounds?.contains(spot)) return;
    this.setAdding(false);
    const shares = { x: spot.lng / this.bounds.getEast(), y: spot.lat / this.bounds.getSouth() };
    try {
      this.onAdded((await ask(`frames/${this.flight}/${this.number}/people`, shares)).key);
    } catch (error) {
      this.say(`That person was not added. ${error.isAnswer ? error.message : "The station does not answer."}`);
    }
  }
}
