// Marks on their way to the station's disk. They outlast a lost server, and a reload of this tab.
const TIMEOUT_MS = 3000;
const RETRY_MS = 500;

async function ask(address, body, timeout = body === undefined ? TIMEOUT_MS : 5 * TIMEOUT_MS) {
  const sending = body === undefined ? {} : { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, { ...sending, cache: "no-store", signal: AbortSignal.timeout(timeout) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { isAnswer: true });
  return response.json();
}

class Outbox {
  // onChange(changes, version) hears of each change when it is made, and again with the search's version once it is saved.
  constructor(onChange) {
    this.waiting = JSON.parse(sessionStorage.getItem("keensight-outbox") ?? "[]");
    this.problem = "";
    this.onChange = onChange;
    addEventListener("beforeunload", event => this.waiting.length && event.preventDefault());
    setInterval(() => this.send(), RETRY_MS);
  }

  add(change) {
    this.waiting.push(change);
    this.keep([change]);
    this.send();
  }

  // What waits for one sighting.
  valuesFor(key) {
    const own = this.waiting.filter(change => change.key === key);
    return Object.assign({ unsaved: own.length > 0 }, ...own);
  }

  async send() {
    if (this.isSending || !this.waiting.length) return;
    this.isSending = true;
    const sent = [...this.waiting];
    try {
      const { unknown, version } = await ask("marks", sent);
      this.waiting.splice(0, sent.length);
      this.problem = unknown.length ? `${unknown.length} marks were not saved: their sightings are not in this search.` : "";
      this.keep(sent, version);
    } catch (error) {
      this.problem = `${this.waiting.length} marks are not saved yet. ${error.isAnswer ? error.message : "Keep this tab open."}`;
    } finally {
      this.isSending = false;
    }
  }

  keep(changes, savedAt) {
    sessionStorage.setItem("keensight-outbox", JSON.stringify(this.waiting));
    this.onChange(changes, savedAt);
  }
}
