// The Trends page: whether things are getting better, and what would make them quieter.

const DIRECTIONS = { better: "Getting better", worse: "Getting worse", level: "Holding steady" };

function directionLine(found) {
  if (!found) {
    const text = "Too little of this period and the one before was watched to compare them.";
    return h("p.direction", null, icon("UNKNOWN"), h("span", null, h("strong", null, "No verdict yet. "), text));
  }
  const text =
    `Tables were stale for ${percent(found.is, 1)} of the watched time in the last ` +
    `${found.span} days, against ${percent(found.was, 1)} in the ${found.span} before.`;
  const verdict = h("strong", null, `${DIRECTIONS[found.way]}. `);
  return h(`p.direction.is-${found.way}`, null, icon(found.way), h("span", null, verdict, text));
}

function trendTiles({ share, wentStale, staleTables, recovered }) {
  const timing = (id, label, lengths) =>
    tile(id, {
      label,
      value: lengths.length ? duration(quantile(lengths, 0.5)) : "–",
      note: lengths.length ? `median; 9 in 10 within ${duration(quantile(lengths, 0.9))}` : "nothing to measure",
    });
  return h(
    "div.tiles.four",
    null,
    freshTile("Time fresh", share),
    tile("went-stale", {
      label: "Times gone stale",
      value: number(wentStale.length),
      note: `in ${counted(staleTables, "table")}; ${number(recovered.length)} recovered`,
    }),
    timing("to-detect", "Time to detect", wentStale.map((incident) => incident.toDetect)),
    timing("to-recover", "Time to recover", recovered.map((incident) => incident.toRecover)),
  );
}

function sharesCard(key, groups, label) {
  const figure = (part) => ({ title: capital(part), kind: "figure", cell: (g) => percentOf(g, part) });
  const columns = [
    { title: capital(key), kind: "lead", cell: label },
    { title: "", kind: "bar", head: h("span.unseen", null, "Shares"), cell: shareBar },
    ...["fresh", "stale", "unknown"].map(figure),
  ];
  const fields = [key, "tables", "fresh_seconds", "stale_seconds", "unknown_seconds"];
  const action = csvButton(`${key}s`, fields, () => groups.map((g) => ({ [key]: g.name, tables: g.tables, ...inSeconds(g) })));
  const body = groups.length
    ? abridged(key, groups, 8, (shown) => grid(columns, shown))
    : nothing("No table here is judged for freshness.");
  return card(`${key}-shares`, `Time fresh by ${key}`, { action }, body);
}

const inSeconds = (share) => ({
  fresh_seconds: share.fresh,
  stale_seconds: share.stale,
  unknown_seconds: share.unknown,
});

function noisiestCard(data, route, noisiest) {
  const columns = [
    { title: "Table", kind: "lead", cell: (each) => [tableLink(data, route, each.table.name), h("p.note", null, each.checks.join(", "))] },
    { title: "Incidents", kind: "figure", cell: (each) => number(each.incidents) },
    { title: "What would quiet it", kind: "wide", cell: ({ advice }) => [advice.rule && codeBlock(advice.rule), h("p.note", null, advice.effect)] },
  ];
  const action = csvButton("noisiest", ["table", "incidents", "rule", "effect"], () =>
    noisiest.map((each) => ({ ...each.advice, table: each.table.name, incidents: each.incidents })));
  const note = ["Each line goes at the end of ", code("rules"), " in the config. A looser limit also makes real alerts later."];
  if (!noisiest.length) {
    return card("noisiest", "Noisiest tables", {}, nothing(`No table had more than one incident in ${route.days} days.`));
  }
  return card("noisiest", "Noisiest tables", { note, action }, abridged("noisiest", noisiest, 6, (shown) => grid(columns, shown)));
}

function unknownNote(data, route) {
  const unknown = sum(data.unknownChecks.slice(-route.days));
  const share = percent(unknown, data.asOf - data.edges.at(-1 - route.days));
  return h(
    "p.footnote",
    { id: "method" },
    `Days are in ${data.zone}, and today is the last. Unknown is time before a table was first seen, `,
    "while scans were overdue, or while it could not be read. A percentage begins when the first of its tables was judged. ",
    "Every figure goes by the tier and owner that a table itself has today. ",
    unknown > 0 &&
      `Across all tables, checks were UNKNOWN for ${share} of the period; a past spell too short ` +
        "to open an access incident cannot be traced to its table, and counts as the table last stood.",
  );
}

function trendsPage(data, route) {
  const found = trends(data, route);
  if (isFiltered(route) && !found.share.all && !found.wentStale.length && !found.noisiest.length) {
    return card("none", "Trends", {}, noMatch(route));
  }
  const fields = ["day", "went_stale", "recovered", "fresh_seconds", "stale_seconds", "unknown_seconds"];
  const csv = csvButton("days", fields, () =>
    found.days.map((d) => ({ day: d.date, went_stale: d.wentStale, recovered: d.recovered, ...inSeconds(d) })));
  const datasetLink = (g) => h("a.name", { href: link(route, { dataset: g.name }) }, dottedName(g.name, true));
  return [
    h("div.lede", null, directionLine(found.direction), periodPicker(route)),
    trendTiles(found),
    h("div.halves", null,
      card("transitions", "Gone stale and recovered", { note: "Tables a day", action: csv },
        transitionsChart(data, found.days, 210)),
      card("shares", "Time not fresh", { note: "Share of each day, across tables" },
        sharesChart(data, found.days, 210)),
      sharesCard("dataset", found.datasets, datasetLink),
      sharesCard("tier", found.tiers, (group) => tierBadge(group.name))),
    noisiestCard(data, route, found.noisiest),
    unknownNote(data, route),
  ];
}
