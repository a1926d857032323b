// Small helpers. Text only ever enters the page as text.
const byId = id => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Storage may be switched off, or full.
function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function store(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that another machine serves has no clipboard of its own.
  const field = document.body.appendChild(element("textarea", { value: text }));
  field.select();
  document.execCommand("copy");
  field.remove();
}

function factsOf(row) {
  const evidence = row.hits ? `Score ${row.score.toFixed(2)}, ${row.hits} hit${row.hits > 1 ? "s" : ""}` : "Added by a reviewer";
  const height = "altitude" in row ? `, ${row.altitude.toFixed(0)} m above ${row.datum}` : "";
  const place = "latitude" in row ? `Within ${row.major.toFixed(0)} m${height}` : `No position. ${row.no_position}`;
  return [evidence, place, row.source].join("\n");
}
