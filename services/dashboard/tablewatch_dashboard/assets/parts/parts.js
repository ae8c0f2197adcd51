// The pieces that several pages are made of.

const statusBadge = (status) =>
  h(`span.badge.is-${status}`, null, icon(status), STATUS_WORDS[status]);
const tierBadge = (tier, suffix = "") => h(`span.tier.is-${tier}`, null, icon(tier), capital(tier) + suffix);
const muted = (...text) => h("span.muted", null, text);
const code = (text) => h("code", null, text);
const codeBlock = (text) => h("pre", null, text);

const isWebLink = (href) => /^https?:\/\//i.test(href ?? "");
const outward = (href) => ({ href, rel: "noreferrer", target: "_blank" });

/** What the reader has opened or typed on this page, by key, so that a redraw keeps it. */
const viewState = new Map();

const HOLDS = { acknowledged: "Acknowledged", silenced: "Silenced", snoozed: "Snoozed", quiet: "Quiet window" };
const EXEMPTIONS = { by_hand: "written by hand", copy: "dated copy", retired: "retired" };
const holdIcon = (hold) => icon(hold.kind === "acknowledged" ? hold.kind : "muted");
const holdText = (data, { kind, by, until, reason }) =>
  `${HOLDS[kind]}${by && ` by ${by}`} until ${data.clock.short(until)}${reason && `: ${reason}`}`;
const holdLine = (data, hold) => h("p.hold", null, holdIcon(hold), holdText(data, hold));

/** A table's status, with why it is not judged and what holds back its alerts. */
function statusLine(data, table) {
  const kinds = new Map(table.holds.map((hold) => [hold.kind, hold]));
  return h("span.line", null,
    statusBadge(table.status),
    table.exemption && h("span.chip", null, EXEMPTIONS[table.exemption]),
    [...kinds.values()].map((hold) => h("span.chip.hold", { title: holdText(data, hold) }, holdIcon(hold), HOLDS[hold.kind])));
}

/** A name in BigQuery has its last part in bold, and may wrap after each dot. Others stay whole. */
function dottedName(name, inBigQuery) {
  const cut = inBigQuery ? name.lastIndexOf(".") + 1 : 0;
  const path = name.slice(0, cut).split(/(?<=\.)/).map((part) => [part, h("wbr")]);
  return [h("span.path", null, path), h("span.leaf", null, name.slice(cut))];
}

/** A link to a table's page; plain text for a name that has none. */
function tableLink(data, route, name, inBigQuery = data.byName.get(name)?.inBigQuery) {
  if (!data.byName.has(name)) return h("span.name", null, dottedName(name, inBigQuery));
  return h("a.name", { href: link(route, { page: "table", name }) }, dottedName(name, inBigQuery));
}

function card(id, title, { note, action }, ...content) {
  const heading = h("div", null, h("h2", { id: `${id}-title` }, title), note && h("p.note", null, note));
  const attributes = { id, "aria-labelledby": `${id}-title` };
  return h("section.card", attributes, h("header", null, heading, action), content);
}

/** One figure. `kind` gives its icon and, unless the value is zero, its colour. */
function tile(id, { label, value, note, kind, href }) {
  const tone = kind && value !== "0" ? `.is-${kind}` : "";
  return h(
    `${href ? "a" : "div"}.tile${tone}`,
    { id, href },
    h("span.label", null, kind && icon(kind), label),
    h("strong.value", null, value),
    h("span.note", null, note),
  );
}

const nothing = (...text) => h("p.nothing", null, text);

function emptyState(kind, title, ...text) {
  return h(`div.empty.is-${kind}`, null, icon(kind), h("h3", null, title), text);
}

function noMatch(route) {
  const href = link(route, { q: "", dataset: "", tier: "", owner: "", status: "" });
  return emptyState("search", "Nothing matches", h("p", null, h("a", { href }, "Clear the filters")));
}

/** A table. Each column is `{title, cell, kind}`; on a phone each row becomes a block. */
function grid(columns, rows) {
  const tag = (name, column) => (column.kind ? `${name}.${column.kind}` : name);
  const head = columns.map((c) => h(tag("th", c), { scope: "col", "aria-sort": c.sorted }, c.head ?? c.title));
  const body = rows.map((row) =>
    h("tr", null, columns.map((c) => h(tag("td", c), { "data-title": c.title }, c.cell(row)))));
  return h("table.grid", null, h("thead", null, h("tr", null, head)), h("tbody", null, body));
}

/** The route's page of a long list, drawn by `draw`, with links to the others. */
function paged(route, items, size, draw) {
  const last = Math.max(1, Math.ceil(items.length / size));
  const page = Math.min(route.p, last);
  const shown = items.slice((page - 1) * size, page * size);
  const step = (id, to, text) =>
    to >= 1 && to <= last
      ? h("a.button", { id, href: link(route, { p: to }) }, text)
      : h("span.button", { "aria-disabled": "true" }, text);
  const first = (page - 1) * size + 1;
  const place = `${number(first)}–${number(first + shown.length - 1)} of ${number(items.length)}`;
  const links = [step("previous", page - 1, "Previous"), step("next", page + 1, "Next")];
  return [draw(shown), last > 1 && h("nav.pager", { "aria-label": "Pages" }, muted(place), links)];
}

/** The first few of a list, drawn by `draw`, and a button for more. */
function abridged(key, items, size, draw) {
  const box = h("div", { tabindex: "-1" });
  function show(count) {
    const left = items.length - count;
    const onclick = () => {
      viewState.set(key, count + 100);
      show(count + 100);
      box.focus({ preventScroll: true });
    };
    const more = left > 0 && h("button.button.more", { onclick }, `Show ${Math.min(left, 100)} more`);
    box.replaceChildren(...present([draw(items.slice(0, count)), more]));
  }
  show(viewState.get(key) ?? size);
  return box;
}

/** Fresh, stale and unknown time as one bar; the figures always stand beside it. */
function shareBar(share) {
  const judged = sinceJudged(share);
  const piece = (key) =>
    judged[key] > 0 && h(`span.${key}`, { style: { flexGrow: (1000 * judged[key]) / judged.all } });
  return h("span.share", { "aria-hidden": "true" }, ["fresh", "stale", "unknown"].map(piece));
}

function freshTile(label, share) {
  const note = `${percentOf(share, "stale")} stale, ${percentOf(share, "unknown")} unknown`;
  return tile("fresh", {
    label,
    value: percentOf(share, "fresh"),
    note: sinceJudged(share).all ? [note, share.early > 0 && ", since first judged"] : "not judged",
  });
}

function periodPicker(route) {
  const choice = (days) => {
    const attributes = { id: `days-${days}`, href: link(route, { days }) };
    return h("a", { ...attributes, "aria-current": days === route.days && "true" }, `${days} days`);
  };
  return h("nav.segments", { "aria-label": "Period" }, WINDOWS.map(choice));
}
