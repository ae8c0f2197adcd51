// The page of one table, or of a dataset or pipeline that has had a finding.

const ENDINGS = { FIXED: "fixed", ACCEPTED: "accepted as normal", GONE: "table gone", RETIRED: "no longer watched" };
const NEWS = {
  opened: "that an incident opened",
  flapping: "that it keeps breaking",
  joined: "with the alert about its cause",
  alone: "that it is still broken, though its cause is not",
  raised: "that its tier rose",
  renewed: "of something new",
  reminder: "again, as a reminder",
  advised: "that its data is affected",
  ended: "how an incident ended",
};
const MEASURES = { load: "Added by each load", size: "Held after each write", shard: "Held by each shard" };

const COMMANDS = {
  accept: "accepted a change",
  acknowledge: "acknowledged",
  advise: "warned those downstream",
  close: "closed the report",
  lift_quarantine: "lifted a quarantine",
  lift_silence: "lifted a silence",
  note: "added a note",
  quarantine: "quarantined data",
  report: "reported a wrong number",
  silence: "silenced alerts",
  snooze: "snoozed alerts",
};

/** Collapsible evidence, which stays open when the page is redrawn. */
function evidenceFold(key, text) {
  const ontoggle = (event) => viewState.set(key, event.target.open);
  const summary = h("summary", { id: `evidence ${key}`.replace(/\s/g, "-") }, "Evidence");
  return text && h("details", { open: viewState.get(key), ontoggle }, summary, codeBlock(text));
}

const feed = (key, items, size, draw) =>
  abridged(key, items, size, (shown) => h("ul.feed", null, shown.map((item) => h("li", null, draw(item)))));

/** Whether an incident is on the table, or on the freshness of the dataset that it is judged by. */
const isOn = (table, each) => each.table === table || (each.table.name === table.loader && each.check === "freshness");
const openOn = (data, table) => data.open.filter((each) => isOn(table, each));

function tableHeading(data, route, table, details) {
  const [worst] = openOn(data, table).sort(worstFirst);
  const outside = (href, text) => isWebLink(href) && h("a.button", outward(href), text);
  return h(
    "div.title",
    null,
    h("div", null,
      h("h1.name", null, dottedName(table.name, table.inBigQuery)),
      h("p.line", null, statusLine(data, { ...table, holds: [] }), tierBadge(table.tier, " tier"),
        worst && tierRank(worst) < tierRank(table) && h(`span.badge.is-${worst.tier}`, null, icon(worst.tier), `${capital(worst.tier)} incident`),
        muted(table.owner ?? "No owner")),
      table.loader && h("p.note", null, "It is fresh while any table in ", tableLink(data, route, table.loader), " is written."),
      table.holds.map((hold) => holdLine(data, hold))),
    h("div.line", null, outside(details?.runbook, "Runbook"), outside(details?.consoleUrl, "Open in BigQuery")),
  );
}

/** A table counts as past its deadline only once a scan has found it so. */
function deadlineFigure(data, table, at) {
  if (!at) {
    const why = EXEMPTIONS[table.exemption] ?? { GONE: "the table is gone", DORMANT: "until its next write" }[table.status];
    return { label: "Deadline", value: why ? "None" : "–", note: why ?? "none known" };
  }
  const [value, note] = [duration(Math.abs(at - data.asOf)), data.clock.full(at)];
  if (at > data.asOf) return { label: "Next deadline in", value, note };
  const checked = table.status === "STALE" || (table.status !== "UNKNOWN" && at <= data.lastScan?.at);
  if (checked) return { label: "Past its deadline by", value, note };
  return { label: "Deadline", value: "Not checked", note: `since it passed, ${data.clock.short(at)}` };
}

function tableTiles(data, route, table, details) {
  const share = totalShare(dailyShares(data, [table]).slice(-route.days));
  const from = data.dates.length - route.days;
  const opened = data.incidents.filter((each) => isOn(table, each) && each.openedDay >= from);
  const open = openOn(data, table);
  return h(
    "div.tiles.four",
    null,
    tile("written", {
      label: data.doubtful || table.status === "UNKNOWN" ? "Last write seen" : "Last written",
      value: table.lastWrite ? `${duration(data.asOf - table.lastWrite)} ago` : "–",
      note: table.lastWrite ? data.clock.full(table.lastWrite) : "not known",
    }),
    tile("deadline", deadlineFigure(data, table, details?.staleAt)),
    freshTile(`Time fresh, ${route.days} days`, share),
    tile("incident-count", { label: `Incidents, ${route.days} days`, value: number(opened.length), note: `${open.length} open` }),
  );
}

function checksCard(checks) {
  const item = (check) => [
    h("div.line", null, h("strong", null, checkName(check.check)), statusBadge(check.status)),
    h("p.reason", null, check.reason),
    check.source && h("p.note", null, `Read from ${check.source}`),
    evidenceFold(`check ${check.check}`, check.evidence),
  ];
  return card("checks", "Checks", {}, checks.length ? feed("checks", checks, 12, item) : nothing("It is no longer watched."));
}

function incidentsCard(data, route, details) {
  const item = (each) => [
    h("div.line", null, statusBadge(each.event), h("strong", null, data.clock.short(each.openedAt)),
      h("span.chip", null, checkName(each.check)),
      muted(`${duration((each.endedAt ?? data.asOf) - each.openedAt)}, ${ENDINGS[each.endedAs] ?? "still open"}`)),
    h("p.reason", null, each.reason),
    each.cause && h("p.note", null, "Caused by ", tableLink(data, route, each.cause)),
    each.triage && h("p.note", null, `Triage: ${each.triage}`),
    evidenceFold(`incident ${each.check} ${each.openedAt}`, each.evidence),
  ];
  const body = details.incidents.length ? feed("incidents", details.incidents, 5, item) : nothing("None in 90 days.");
  return card("incidents", "Incidents", { note: "Newest first" }, body);
}

function triageCard(data, triage) {
  if (!triage) {
    return card("triage", "Triage", {}, nothing("It has no recent evidence. ", code("tablewatch triage"), " asks the five questions now."));
  }
  const item = (answer) => [
    h("div.line", null, h("strong", null, answer.question), h(`span.badge.is-${answer.status}`, null, icon(answer.status), capital(answer.verdict))),
    h("p.reason", null, answer.summary),
    isWebLink(answer.link) && h("p.note", null, h("a", outward(answer.link), "Open in the Google Cloud console")),
    evidenceFold(answer.question, answer.evidence),
  ];
  return card("triage", "Triage", { note: `Gathered when its ${checkName(triage.check)} check last broke, ${data.clock.full(triage.at)}` }, feed("triage", triage.answers, 10, item));
}

function readersCard(readers) {
  const item = ({ user, on }) => h("div.line.apart", null, user, muted(clockIn("UTC").day(Date.parse(on) / 1000)));
  return readers.length > 0 && card("readers", "Last queried by", {}, feed("readers", readers, 6, item));
}

function schemaCard(data, changes) {
  const item = (change) => [
    h("div.line", null, h("strong", null, data.clock.short(change.at)), h("span.chip", null, change.breaks ? "breaking" : "harmless")),
    h("p.reason", null, change.text),
  ];
  return card("schema", "Schema changes", {}, changes.length ? feed("schema", changes, 5, item) : nothing("None has been seen."));
}

function toldCard(data, told) {
  const item = (each) => [
    h("div.line.apart", null, h("strong", null, each.to), muted(data.clock.short(each.at))),
    each.outcome === "sent"
      ? h("p.note", null, `Told ${NEWS[each.news] ?? each.news}`)
      : h("p.note.undelivered", null, `${each.outcome === "failed" ? "Not delivered" : "Given up"}: ${each.error}`),
  ];
  return card("told", "Who was told", {}, told.length ? feed("told", told, 5, item) : nothing("Nobody, in 90 days."));
}

function actionsCard(data, actions) {
  const item = (each) => [
    h("div.line.apart", null, h("strong", null, `${each.by} ${each.applied ? COMMANDS[each.kind] ?? each.kind.replaceAll("_", " ") : "was refused"}`), muted(data.clock.short(each.at))),
    h("p.reason", null, each.reason),
    h("p.note", null, each.outcome, " ", each.over && h("span.chip", null, "no longer in force")),
    evidenceFold(`action ${each.kind} ${each.at}`, each.evidence),
  ];
  return actions.length > 0 && card("actions", "What people did", {}, feed("actions", actions, 5, item));
}

/** Without `details`, which a large report leaves out, the page has what the overview knows. */
function tablePage(data, route, details) {
  const table = data.byName.get(route.name);
  if (!table) {
    const href = link(route, { page: "tables", q: route.name.split(".").at(-1) });
    const text = h("p", null, "It has had no finding in 90 days. ", h("a", { href }, "Search for a like name"));
    return card("none", route.name, {}, emptyState("search", "No such table is watched", text));
  }
  const top = [tableHeading(data, route, table, details), table.isTable === 1 && tableTiles(data, route, table, details)];
  if (!details) {
    const text = ["To stay small enough to mail, this report leaves out its history. ", code("tablewatch dashboard"), " has it."];
    return [top, card("none", "History", {}, nothing(text))];
  }
  const quarantine = (each) =>
    banner("warning", "Quarantined", `Do not use ${data.clock.full(each.start)} to ${data.clock.full(each.end)}: ${each.why}`);
  const volume = details.volume;
  const lineage = lineageCard(data, route, details.lineage);
  const lineageFirst = details.lineage.links.some(([, , onPath]) => onPath);
  return [
    details.quarantines.map(quarantine),
    top,
    respondCard(table.name, details.respond),
    lineageFirst && lineage,
    table.isTable === 1 && (details.writeGaps.length > 0 || details.incidents.length > 0) &&
      card("writes", "Writes and incidents", { note: capital(details.expected ?? ""), action: periodPicker(route) },
        writesChart(data, route, details)),
    !lineageFirst && lineage,
    h("div.columns", null,
      h("div.stack", null,
        table.isTable === 1 && card("volume", volume?.unit === "byte" ? "Size in bytes" : "Row counts", { note: MEASURES[volume?.measure] },
          volume ? volumeChart(data, volume) : nothing("No counts are remembered yet. They come with its next writes.")),
        details.values.map((measure, i) =>
          card(`values-${i}`, measure.title, { note: measure.isShare ? "Share of each day's rows" : "On each day" },
            valuesChart(measure))),
        table.isTable === 1 && triageCard(data, details.triage),
        incidentsCard(data, route, details),
        actionsCard(data, details.actions)),
      h("div.stack", null,
        checksCard(details.checks),
        readersCard(details.readers),
        table.isTable === 1 && schemaCard(data, details.schema),
        toldCard(data, details.told))),
  ];
}
