// The station's page. It asks the server for news again and again, and so catches up after any gap.
const options = JSON.parse(byId("options").textContent);
const TILE_PAUSE_MS = 5000;
// Each sighting as the station has it, without this tab's unsaved marks.
const saved = new Map();
const known = { epoch: "", version: 0, tilesAt: 0, problems: [], notice: "", wanted: null };
const shown = key => ({ mark: "", note: "", ...saved.get(key), ...outbox.valuesFor(key) });

const outbox = new Outbox((changes, savedAt) => {
  const own = changes.filter(change => saved.has(change.key));
  if (savedAt > known.version) for (const change of own) Object.assign(saved.get(change.key), change);
  review.update(own.map(change => shown(change.key)));
});
const review = new Review({
  cropOf: row => `sightings/${row.key}/crop?${row.hits}`,
  details: row => ask(`sightings/${row.key}`).catch(() => ({ views: [] })),
  save: change => outbox.add(change),
  onChoose: (row, details) => viewer.showViews(row, details),
});
const viewer = new FrameViewer(key => review.choose(key), key => (known.wanted = key), say);
const live = new LivePanel(review.map.map, key => review.choose(key));
const pictures = L.tileLayer("", { pane: "pictures", minZoom: 12, maxZoom: 23, maxNativeZoom: 22 });
if (options.background) {
  const background = L.tileLayer(options.background.url, { maxZoom: 23, maxNativeZoom: options.background.zoom }).addTo(review.map.map);
  L.control.layers({}, { "The flight's pictures": pictures, "The background": background }).addTo(review.map.map);
}

function say(notice) {
  known.notice = notice;
  setTimeout(() => known.notice === notice && (known.notice = ""), 10000);
}

function takeSightings(news) {
  const keys = new Set([...news.rows.map(row => row.key), ...Object.keys(news.ranks)]);
  for (const row of news.rows) saved.set(row.key, { rank: saved.get(row.key)?.rank, ...row });
  for (const [key, rank] of Object.entries(news.ranks)) saved.get(key).rank = rank;
  if (keys.size || !known.epoch) review.update([...keys].map(shown));
  live.alertTo(news.rows, options.alertScore, !known.epoch);
  if (saved.has(known.wanted)) {
    review.choose(known.wanted);
    known.wanted = null;
  }
}

function take(news) {
  const keys = new Set(news.rows.map(row => row.key));
  if (news.epoch !== known.epoch && [...saved.keys()].some(key => !keys.has(key))) return location.reload(); // it is another search
  viewer.epoch = news.epoch;
  const hadFrames = viewer.counts.some(Boolean);
  viewer.setCounts(news.frames);
  if (news.map) review.map.setGround(news.map);
  takeSightings(news);
  // The frames are read after the sightings, and a running search saves them a moment later.
  if (news.frames.some(Boolean) && (!hadFrames || (!viewer.bounds && String(news.frames) !== known.frames))) {
    if (review.chosen) review.backend.details(review.chosen).then(details => viewer.showViews(review.chosen, details));
    else viewer.show(0, 0);
  }
  live.show(news.live);
  const pictured = `${news.epoch}-${news.keyFrames}-${news.live && !news.live.ended ? "" : news.frames}`;
  if (news.keyFrames && pictured !== known.pictured && Date.now() - known.tilesAt > TILE_PAUSE_MS) {
    pictures.setUrl(`tiles/flight/{z}/{x}/{y}?${pictured}`);
    if (!known.tilesAt) pictures.addTo(review.map.map);
    Object.assign(known, { pictured, tilesAt: Date.now() });
  }
  if (news.warningCount !== known.warningCount) {
    byId("warnings").hidden = !news.warningCount;
    byId("warnings").firstChild.textContent = `Notes on what was not searched or not read: ${news.warningCount}`;
    byId("warnings").lastChild.replaceChildren(...news.warnings.map(text => element("li", {}, text)));
  }
  const problems = [news.failure, ...(news.live?.problems ?? [])];
  Object.assign(known, { epoch: news.epoch, version: news.version, warningCount: news.warningCount, frames: String(news.frames), problems });
}

async function follow() {
  for (;;) {
    try {
      take(await ask(`changes?epoch=${known.epoch}&since=${known.version}`));
    } catch (error) {
      known.problems = [error.isAnswer ? error.message : "The station does not answer. What you see may be out of date."];
      await new Promise(resolve => setTimeout(resolve, RETRY_MS));
    }
    const problems = [...known.problems, outbox.problem, known.notice].filter(Boolean);
    Object.assign(byId("problems"), { hidden: !problems.length, textContent: problems.join("\n") });
    byId("live").classList.toggle("stale", known.problems.some(text => /lost|does not answer/.test(text)));
  }
}

byId("export").onclick = () => {
  if (outbox.waiting.length) return say("Nothing was exported, since some marks are not saved yet.");
  element("a", { href: `export/${byId("choice").value}.${byId("format").value}`, download: "" }).click();
};
byId("import").onclick = () => byId("import-file").click();
byId("import-file").onchange = async ({ target }) => {
  try {
    const { taken, unmatched } = await ask("import", await target.files[0].text());
    byId("state").textContent = `${taken} marks were imported.`;
    if (unmatched) say(`${unmatched} marks fit no sighting of this search, and were not imported.`);
  } catch (error) {
    say(error.message);
  }
  target.value = "";
};
addEventListener("beforeprint", () => byId("sheets").hasChildNodes() || byId("sheets").append('Use "Print for ground teams".'));
follow();
