// The Now page: what is open, worst first, with what each cause has broken beneath it.

const heldBy = (each) => [...new Set(each.holds.map((hold) => hold.kind))].join(" ");
const tierRank = (each) => TIERS.indexOf(each.tier);
const worstFirst = (a, b) => tierRank(a) - tierRank(b) || a.since - b.since;

/** Incidents by the table or pipeline at which they began, the worst group first. */
function byCause(incidents) {
  const groups = Map.groupBy(incidents.toSorted(worstFirst), (each) => each.cause ?? each.table.name);
  return [...groups].map(([root, members]) => ({
    root,
    tier: members[0].tier,
    own: members.filter((each) => each.table.name === root),
    downstream: members.filter((each) => each.table.name !== root),
  }));
}

function incidentRow(data, route, incident) {
  const members = incident.table.members.length;
  const tellsMore = incident.triage && !incident.triage.includes(incident.reason);
  return h(
    "li.incident",
    null,
    h("div.what", null,
      h("div.line", null, tableLink(data, route, incident.table.name), statusBadge(incident.status),
        incident.check !== "freshness" && h("span.chip", null, checkName(incident.check)),
        incident.check === "freshness" && members > 0 && h("span.chip", null, `dataset of ${counted(members, "table")}`)),
      h("p.reason", null, incident.reason,
        incident.unverified && h("em", null, " The last scan could not check this.")),
      incident.holds.map((hold) => holdLine(data, hold))),
    h("div.who", null, tierBadge(incident.tier), h("span.owner", null, incident.owner ?? "No owner")),
    h("div.age", { title: `Since ${data.clock.full(incident.since)}` }, duration(data.asOf - incident.since)),
    tellsMore && h("p.triage", { title: incident.triage }, h("span", null, incident.triage)),
  );
}

function causeGroup(data, route, group) {
  const rows = (incidents) => h("ul", null, incidents.map((each) => incidentRow(data, route, each)));
  const count = counted(group.downstream.length, "incident");
  const caption = group.own.length
    ? `Cause of ${count} downstream`
    : [`${count} caused by `, tableLink(data, route, group.root)];
  return h(
    `div.group.is-${group.tier}`,
    null,
    rows(group.own),
    group.downstream.length > 0 &&
      h("div.downstream", null, h("p.caption", null, caption), abridged(`caused by ${group.root}`, group.downstream, 4, rows)),
  );
}

function countTiles(data, route, tables, incidents) {
  const tierTile = (tier) => {
    const own = incidents.filter((each) => each.tier === tier);
    const oldest = own.reduce((since, each) => Math.min(since, each.since), data.asOf);
    return tile(`count-${tier}`, {
      kind: tier,
      label: capital(tier),
      value: number(own.length),
      note: own.length ? `open, oldest ${duration(data.asOf - oldest)}` : "none open",
      href: link(route, { tier: route.tier === tier ? "" : tier }),
    });
  };
  const statusTile = (status, note) =>
    tile(`count-${status}`, {
      kind: status,
      label: STATUS_WORDS[status],
      value: number(tables.filter((table) => table.status === status).length),
      note,
      href: link(route, { page: "tables", status }),
    });
  return h(
    "div.tiles.six",
    null,
    TIERS.map(tierTile),
    statusTile("OK", data.doubtful ? "at the last scan" : `of ${counted(tables.length, "table")}`),
    statusTile("DORMANT", "long silent, or retired"),
    statusTile("UNKNOWN", "could not be checked"),
  );
}

function allQuiet(data, route, tables) {
  const unknown = tables.filter((table) => table.status === "UNKNOWN").length;
  if (!tables.length && isFiltered(route)) return noMatch(route);
  if (data.doubtful) {
    return emptyState("UNKNOWN", "Nothing was open at the last scan", h("p", null, "What has happened since is not known."));
  }
  const rest = unknown ? `, but ${counted(unknown, "table")} could not be checked` : "";
  const text = h("p", null, `The last scan found nothing wrong${rest}.`);
  return emptyState(unknown ? "UNKNOWN" : "OK", "No open incidents", text);
}

const HEAT_CELLS = 40;

/** Each dataset's tables as a row of cells, the troubled datasets first. */
function datasetList(route, tables) {
  const order = Object.keys(STATUS_WORDS);
  const datasets = [...Map.groupBy(tables, (table) => table.dataset)].map(([name, own]) => {
    const count = (...statuses) => own.filter((table) => statuses.includes(table.status)).length;
    return { name, own, bad: count("STALE", "FAILING", "GONE"), unknown: count("UNKNOWN") };
  });
  datasets.sort((a, b) => b.bad - a.bad || b.unknown - a.unknown);
  const row = ({ name, own }) => {
    const worst = own.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
    const alike = [...Map.groupBy(worst, (table) => table.status).values()];
    const runs = own.length > HEAT_CELLS ? alike : worst.map((table) => [table]);
    const words = alike.map((run) => `${number(run.length)} ${STATUS_WORDS[run[0].status].toLowerCase()}`);
    const cells = runs.map((run) => h(`span.is-${run[0].status}`, { style: { flexGrow: run.length } }));
    return h("li", null,
      h("a.name", { href: link(route, { page: "tables", dataset: name }) }, dottedName(name, true)),
      muted(words.join(", ")),
      h("span.cells", { "aria-hidden": "true" }, cells));
  };
  return abridged("datasets", datasets, 7, (shown) => h("ul.datasets", null, shown.map(row)));
}

function nowPage(data, route) {
  const matches = matcher(route);
  const tables = data.tables.filter((t) => t.isTable && t.status !== "RETIRED" && matches(t));
  const incidents = data.open.filter((each) => matches(each.table, each));
  const groups = byCause(incidents);
  const fields = ["table", "check", "status", "tier", "owner", "since", "cause", "reason", "held"];
  const csv = csvButton("incidents", fields, () =>
    incidents.toSorted(worstFirst).map((e) => ({ ...e, table: e.table.name, since: isoTime(e.since), held: heldBy(e) })));
  const note = `${counted(incidents.length, "incident")} from ${counted(groups.length, "cause")}, worst first`;
  const lately = trends(data, { ...route, days: 30 });
  const toTrends = h("a.button", { href: link(route, { page: "trends", days: 30 }) }, "Trends");
  return [
    countTiles(data, route, tables, incidents),
    h("div.columns", null,
      card("open", "Open incidents", incidents.length ? { note, action: csv } : {},
        incidents.length
          ? paged(route, groups, 25, (shown) => shown.map((group) => causeGroup(data, route, group)))
          : allQuiet(data, route, tables)),
      tables.length > 0 && h("div.stack", null,
        card("lately", "Last 30 days", { action: toTrends },
          directionLine(lately.direction), sharesChart(data, lately.days, 130)),
        card("by-dataset", "Datasets", {}, datasetList(route, tables)))),
  ];
}
