// The list of sightings. Only the entries in view exist, so that it can be of any length.
const ENTRY_HEIGHT = 72;

class Queue {
  constructor(cropOf, onPick) {
    this.list = byId("queue");
    this.rows = [];
    this.entries = new Map();
    this.cropOf = cropOf;
    this.onPick = onPick;
    this.list.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.list);
  }

  show(rows, chosen) {
    this.rows = rows;
    this.chosen = chosen;
    this.list.firstChild.style.height = `${rows.length * ENTRY_HEIGHT}px`;
    this.draw();
  }

  scrollToChosen() {
    const top = this.rows.findIndex(row => row.key === this.chosen) * ENTRY_HEIGHT;
    if (top >= 0) this.list.scrollTop = Math.min(top, Math.max(this.list.scrollTop, top + 2 * ENTRY_HEIGHT - this.list.clientHeight));
  }

  draw() {
    const first = Math.max(0, Math.floor(this.list.scrollTop / ENTRY_HEIGHT) - 2);
    const shown = this.rows.slice(first, first + Math.ceil(this.list.clientHeight / ENTRY_HEIGHT) + 6);
    const before = this.entries;
    this.entries = new Map(shown.map((row, index) => [row.key, this.entry(row, first + index, before.get(row.key))]));
    for (const [key, entry] of before) if (!this.entries.has(key)) entry.remove();
  }

  entry(row, index, entry) {
    if (!entry) {
      entry = element("div", { className: "entry", role: "option", onclick: () => this.onPick(row.key) }, element("img", { alt: "" }), element("span"));
      this.list.firstChild.append(entry);
    }
    const crop = this.cropOf(row);
    if (crop && entry.firstChild.getAttribute("src") !== crop) entry.firstChild.src = crop;
    const state = [row.mark, row.unsaved && "NOT SAVED", row.note].filter(Boolean).join(" · ");
    entry.lastChild.textContent = `Sighting ${row.id}\n${row.hits ? `Score ${row.score.toFixed(2)}` : "Added"}\n${state.slice(0, 30)}`;
    entry.id = `sighting-${row.id}`;
    entry.dataset.mark = row.mark ?? "";
    entry.ariaSelected = row.key === this.chosen;
    entry.style.top = `${index * ENTRY_HEIGHT}px`;
    return entry;
  }
}
