// Reviewing sightings. The backend keeps the marks: it has save(change), cropOf(row), details(row) and perhaps onChoose(row, details).
const GROUPS = { confirmed: 0, "": 1, unsure: 2, dismissed: 3 };
const KEYS = { c: "confirmed", d: "dismissed", u: "unsure" };

class Review {
  constructor(backend) {
    this.backend = backend;
    this.rows = new Map();
    this.history = [];
    this.queue = new Queue(row => backend.cropOf(row), key => this.choose(key));
    this.map = new SearchMap(key => this.choose(key));
    byId("filter").onchange = () => this.draw();
    byId("undo").onclick = () => this.undo();
    byId("print").onclick = () => this.print();
    byId("note").onchange = () => this.saveNote();
    for (const button of document.querySelectorAll("#verdicts [value]")) button.onclick = () => this.mark(button.value);
    document.addEventListener("keydown", event => this.onKey(event));
    addEventListener("afterprint", () => document.body.classList.remove("for-teams"));
  }

  // Takes new rows, and news of known ones.
  update(news) {
    const changed = news.map(row => {
      if (!this.rows.has(row.key)) this.rows.set(row.key, {});
      return Object.assign(this.rows.get(row.key), row);
    });
    this.map.setPins(changed);
    this.draw();
    if (!this.chosen && this.listed.length) this.choose((this.nextToReview() ?? this.listed[0]).key);
  }

  draw() {
    const all = [...this.rows.values()];
    const filter = byId("filter").value;
    const group = row => GROUPS[row.mark ?? ""];
    this.listed = all.filter(row => filter === "all" || (row.mark ?? "") === filter);
    this.listed.sort((a, b) => group(a) - group(b) || b.rank - a.rank);
    this.queue.show(this.listed, this.chosen?.key);
    const count = mark => all.filter(row => (row.mark ?? "") === mark).length;
    byId("tally").textContent = `${count("")} to review, ${count("confirmed")} confirmed, ${count("unsure")} unsure, ${count("dismissed")} dismissed.`;
    this.drawChosen();
  }

  drawChosen() {
    const row = this.chosen;
    byId("nobody").hidden = this.rows.size > 0;
    byId("chosen").hidden = !row;
    if (!row) return;
    const crop = this.backend.cropOf(row) ?? "data:,";
    if (byId("crop").getAttribute("src") !== crop) byId("crop").src = crop;
    byId("crop").alt = `Sighting ${row.id} has no picture here`;
    byId("name").textContent = `Sighting ${row.id}`;
    byId("facts").textContent = factsOf(row);
    byId("unsaved").hidden = !row.unsaved;
    byId("undo").disabled = !this.history.length;
    if (document.activeElement !== byId("note")) byId("note").value = row.note ?? "";
    for (const button of document.querySelectorAll("#verdicts [value]")) button.ariaPressed = button.value === row.mark;
  }

  async choose(key) {
    byId("note").blur(); // which saves it, for the sighting that it was written about
    const row = (this.chosen = this.rows.get(key));
    this.queue.show(this.listed, key);
    this.queue.scrollToChosen();
    this.drawChosen();
    byId("notations").replaceChildren();
    this.map.choose(key);
    const details = await this.backend.details(row);
    if (row !== this.chosen) return;
    byId("notations").replaceChildren(...Object.entries(details.notations ?? {}).map(([name, text]) => this.copyButton(name, text)));
    this.backend.onChoose?.(row, details);
  }

  copyButton(name, text) {
    const label = element("small", {}, `Copy ${name}`);
    return element("button", { onclick: () => copy(text).then(() => (label.textContent = `Copied ${name}`)) }, label, text);
  }

  nextToReview() {
    return this.listed.find(row => !row.mark);
  }

  change(row, values) {
    this.history.push({ key: row.key, ...Object.fromEntries(Object.keys(values).map(name => [name, row[name] ?? ""])) });
    this.backend.save({ key: row.key, ...values });
  }

  mark(mark) {
    const row = this.chosen;
    if (!row) return;
    const isNew = !row.mark;
    this.change(row, { mark: row.mark === mark ? "" : mark });
    const next = this.nextToReview();
    if (isNew && next) this.choose(next.key);
  }

  saveNote() {
    if (byId("note").value !== (this.chosen.note ?? "")) this.change(this.chosen, { note: byId("note").value });
  }

  undo() {
    const change = this.history.pop();
    if (!change) return;
    this.backend.save(change);
    this.choose(change.key);
  }

  step(by) {
    const row = this.listed[this.listed.indexOf(this.chosen) + by];
    if (row) this.choose(row.key);
  }

  // The confirmed ones, or else the chosen one.
  async print() {
    const confirmed = [...this.rows.values()].filter(row => row.mark === "confirmed");
    await fillSheets(confirmed.length ? confirmed : [this.chosen].filter(Boolean), this.backend);
    document.body.classList.add("for-teams");
    print();
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === byId("note")) return ["Enter", "Escape"].includes(event.key) && event.target.blur();
    if (event.target.matches("input, select")) return;
    const key = event.key.toLowerCase();
    if (key in KEYS) {
      if (!event.repeat) this.mark(KEYS[key]);
    } else if (key === "z") this.undo();
    else if (key === "n") byId("note").focus();
    else if (key === "j" || key === "arrowdown") this.step(1);
    else if (key === "k" || key === "arrowup") this.step(-1);
    else return;
    event.preventDefault();
  }
}
