// The running search: its picture, its aircraft, and the alert for a new sighting.
class LivePanel {
  constructor(map, onPick) {
    this.map = map;
    this.onPick = onPick;
    this.alerted = new Set();
    this.audio = new AudioContext();
    // A browser lets a page make sounds only once somebody has touched it.
    for (const event of ["pointerup", "keydown"]) addEventListener(event, () => this.audio.resume());
    this.audio.onstatechange = () => (byId("sound").hidden = this.audio.state === "running");
    this.audio.onstatechange();
    byId("live").onload = byId("live").onerror = () => (this.isLoading = false);
  }

  show(live) {
    if (!live) return;
    const height = live.aircraft?.height;
    byId("state").textContent = live.state + (height ? ` ${height} m above take-off.` : "");
    byId("live").hidden = !live.frames || live.ended;
    if (live.frames !== this.frames && !this.isLoading) {
      this.isLoading = true;
      byId("live").src = `live?${(this.frames = live.frames)}`;
    }
    this.aircraft?.remove();
    if (live.aircraft) {
      const arrow = element("div", { textContent: "▲" });
      arrow.style.rotate = `${live.aircraft.bearing}deg`;
      const icon = L.divIcon({ html: arrow, className: "aircraft", iconSize: [24, 24] });
      this.aircraft = L.marker(live.aircraft.place, { icon, interactive: false, keyboard: false }).addTo(this.map);
    }
  }

  // With isQuiet, they were there before the page was opened.
  alertTo(rows, leastScore, isQuiet) {
    const strong = rows.filter(row => row.hits && row.score >= leastScore && !row.mark && !this.alerted.has(row.key));
    for (const row of strong) this.alerted.add(row.key);
    if (isQuiet || !strong.length) return;
    const best = strong.reduce((first, second) => (second.score > first.score ? second : first));
    const others = strong.length > 1 ? `, and ${strong.length - 1} more` : "";
    Object.assign(byId("alert"), { hidden: false, textContent: `New: sighting ${best.id}, score ${best.score.toFixed(2)}${others}. Look at it.` });
    byId("alert").onclick = () => {
      byId("alert").hidden = true;
      this.onPick(best.key);
    };
    if (this.audio.state !== "running") return;
    const tone = new OscillatorNode(this.audio, { frequency: 880 });
    tone.connect(new GainNode(this.audio, { gain: 0.3 })).connect(this.audio.destination);
    tone.start();
    tone.stop(this.audio.currentTime + 0.25);
  }
}
