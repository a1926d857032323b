// One printed page a sighting, for a ground team.
async function fillSheets(rows, backend) {
  const sheets = await Promise.all(rows.map(async row => {
    const { notations = {}, surroundings } = await backend.details(row);
    const pictures = [backend.cropOf(row), surroundings].filter(Boolean).map(src => element("img", { src, alt: "" }));
    const lines = Object.entries(notations).map(pair => element("tr", {}, ...pair.map(text => element("td", {}, text))));
    const sheet = element(
      "section",
      { className: "sheet" },
      element("h1", {}, `Sighting ${row.id}${row.mark ? ` (${row.mark})` : ""}`),
      element("p", {}, ...pictures),
      element("p", {}, surroundings ? "Left: as the camera saw it. Right: the ground around it, with north up." : ""),
      element("table", {}, ...lines),
      ...factsOf(row).split("\n").map(text => element("p", {}, text)),
      element("p", {}, row.note ? `Note: ${row.note}` : ""),
      element("p", {}, lines.length ? "Positions are in WGS 84. The distance holds the place with a probability of 95%." : ""),
    );
    await Promise.allSettled(pictures.map(picture => picture.decode()));
    return sheet;
  }));
  byId("sheets").replaceChildren(...sheets);
}
