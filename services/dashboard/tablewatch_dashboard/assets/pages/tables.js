// The Tables page: every table, a page at a time.

const STATUS_ORDER = Object.keys(STATUS_WORDS);
// The tables come in order of name, and sorting is stable.
const SORTS = {
  status: (a, b) => STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status) || tierRank(a) - tierRank(b),
  name: () => 0,
  written: (a, b) => (a.lastWrite ?? 0) - (b.lastWrite ?? 0),
};

function statusPicker(route, tables) {
  const byStatus = Map.groupBy(tables, (table) => table.status);
  const choice = (status, text, count) => {
    const attributes = { id: `status-${status}`, href: link(route, { status }) };
    return h("a", { ...attributes, "aria-current": status === route.status && "true" }, text, muted(number(count)));
  };
  return h(
    "nav.segments",
    { "aria-label": "Status" },
    choice("", "All", tables.length),
    STATUS_ORDER.filter((status) => byStatus.has(status) || status === route.status).map((status) =>
      choice(status, STATUS_WORDS[status], byStatus.get(status)?.length ?? 0)),
  );
}

function tablesPage(data, route) {
  const matches = matcher(route);
  const sort = Object.hasOwn(SORTS, route.sort) ? route.sort : "status";
  const found = data.tables.filter((table) => table.isTable && matches(table));
  const tables = found.filter((t) => !route.status || t.status === route.status).sort(SORTS[sort]);
  const sortable = (key, title) => ({
    title,
    sorted: key === sort && "ascending",
    head: h("a", { id: `sort-${key}`, href: link(route, { sort: key }) }, title),
  });
  const shareOf = (table) => totalShare(dailyShares(data, [table]).slice(-route.days));
  function freshPercent(table) {
    const { fresh, all } = sinceJudged(shareOf(table));
    return all ? Math.round((10000 * fresh) / all) / 100 : null;
  }
  function freshTime(table) {
    if (table.firstDay === null) return muted("–");
    const share = shareOf(table);
    return h("span.measured", null, shareBar(share), percentOf(share, "fresh"));
  }
  const written = ({ lastWrite }) =>
    lastWrite === null
      ? muted("–")
      : h("span", { title: data.clock.full(lastWrite) }, `${duration(data.asOf - lastWrite)} ago`);
  const columns = [
    { ...sortable("name", "Table"), kind: "lead", cell: (table) => tableLink(data, route, table.name) },
    { ...sortable("status", "Status"), cell: (table) => statusLine(data, table) },
    { title: "Tier", cell: (table) => tierBadge(table.tier) },
    { title: "Owner", cell: (table) => table.owner ?? muted("–") },
    { ...sortable("written", "Last written"), kind: "tight", cell: written },
    { title: `Fresh, ${route.days} days`, kind: "bar", cell: freshTime },
  ];
  const fresh = `fresh_percent_${route.days}_days`;
  const action = csvButton("tables", ["table", "status", "tier", "owner", "last_write", fresh, "held"], () =>
    tables.map((t) => ({ ...t, table: t.name, last_write: isoTime(t.lastWrite), [fresh]: freshPercent(t), held: heldBy(t) })));
  return [
    h("div.lede", null, statusPicker(route, found), periodPicker(route)),
    card("tables", counted(tables.length, "table"), { action },
      tables.length ? paged(route, tables, 50, (shown) => grid(columns, shown)) : noMatch(route)),
  ];
}
