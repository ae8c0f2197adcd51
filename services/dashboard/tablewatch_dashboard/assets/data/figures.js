// The trends of whichever tables pass the filters. Days are indexes into `data.dates`.

// The first reading of a large state leaves out what the suggested rules need.
const NO_ADVICE_YET = { rule: null, effect: "Its history is still being read." };

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dayRange = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);

/**
 * For each day, the seconds that these tables together spent fresh, stale and unknown.
 * `early` is the part of the unknown time that came before any of them was judged.
 */
function dailyShares(data, tables) {
  const days = data.dates.map(() => ({ joined: 0, unseen: 0, stale: 0 }));
  const judged = tables.filter((table) => table.firstDay !== null);
  for (const table of judged) {
    days[table.firstDay].joined += 1;
    for (const [day, length] of table.unseen) days[day].unseen += length;
    for (const [day, length] of table.stale) days[day].stale += length;
  }
  const began = judged.reduce((first, table) => Math.min(first, table.judgedSince), data.asOf);
  let known = 0;
  return days.map(({ joined, unseen, stale }, day) => {
    known += joined;
    const all = judged.length * (data.edges[day + 1] - data.edges[day]);
    const seen = known * data.watched[day] - unseen;
    const early = judged.length * Math.max(0, Math.min(began, data.edges[day + 1]) - data.edges[day]);
    return { fresh: seen - stale, stale, unknown: all - seen, early, all };
  });
}

function totalShare(days) {
  const keys = ["fresh", "stale", "unknown", "early", "all"];
  return Object.fromEntries(keys.map((key) => [key, sum(days.map((day) => day[key]))]));
}

/** Percentages leave out the early time, or a new install would be fresh for almost none of it. */
const sinceJudged = (share) => ({ ...share, unknown: share.unknown - share.early, all: share.all - share.early });
const percentOf = (share, part) => percent(sinceJudged(share)[part], sinceJudged(share).all);

/** The nearest-rank quantile; null if there are no values. */
function quantile(values, share) {
  const ordered = Float64Array.from(values).sort();
  return ordered.length ? ordered[Math.ceil(share * ordered.length) - 1] : null;
}

/** The stale share of the latest days against the period before; null unless both were mostly watched. */
function direction(shares, days) {
  const span = Math.min(days, shares.length / 2);
  const [before, after] = [shares.slice(-2 * span, -span), shares.slice(-span)].map(totalShare);
  if ([before, after].some((part) => !part.all || part.unknown * 2 > part.all)) return null;
  const [was, is] = [before, after].map((part) => part.stale / (part.fresh + part.stale));
  const level = Math.abs(is - was) <= Math.max(0.001, 0.1 * was);
  return { span, was, is, way: level ? "level" : is < was ? "better" : "worse" };
}

/** Everything on the Trends page. */
function trends(data, route) {
  const matches = matcher(route);
  const from = data.dates.length - route.days;
  const tables = data.tables.filter((table) => table.firstDay !== null && matches(table));
  // Every figure goes by the tables' own labels today. A dataset under `any_in` goes by its tables'.
  const matching = new Map(data.tables.map((t) => [t, (t.members.length ? t.members : [t]).filter((each) => matches(each))]));
  const incidents = data.incidents.filter((incident) => matching.get(incident.table).length);
  const countTables = (own) => new Set(own.flatMap((incident) => matching.get(incident.table))).size;
  const opened = incidents.filter((incident) => incident.openedDay >= from);
  const wentStale = opened.filter((incident) => incident.event === "STALE");
  const recovered = incidents.filter((e) => e.event === "STALE" && (e.fixedDay ?? -1) >= from);
  const [staleOn, recoveredOn] = [
    Map.groupBy(wentStale, (incident) => incident.openedDay),
    Map.groupBy(recovered, (incident) => incident.fixedDay),
  ].map((byDay) => (day) => countTables(byDay.get(day) ?? []));
  const shares = dailyShares(data, tables);
  const sharesBy = (key) =>
    [...Map.groupBy(tables, (table) => table[key])].map(([name, members]) => ({
      name,
      tables: members.length,
      ...totalShare(dailyShares(data, members).slice(from)),
    }));
  return {
    wentStale,
    staleTables: countTables(wentStale),
    recovered,
    days: dayRange(from, data.dates.length).map((day) => ({
      date: data.dates[day],
      at: data.edges[day],
      wentStale: staleOn(day),
      recovered: recoveredOn(day),
      ...shares[day],
    })),
    share: totalShare(shares.slice(from)),
    direction: direction(shares, route.days),
    datasets: sharesBy("dataset").sort((a, b) => b.stale / b.all - a.stale / a.all || 0),
    tiers: sharesBy("tier").sort((a, b) => TIERS.indexOf(a.name) - TIERS.indexOf(b.name)),
    noisiest: [...Map.groupBy(opened, (incident) => incident.table)]
      .filter(([, own]) => own.length > 1)
      .sort((a, b) => b[1].length - a[1].length)
      .map(([table, own]) => ({
        table,
        incidents: own.length,
        checks: [...new Set(own.map((incident) => incident.check))],
        advice: table.advice.findLast((advice) => advice.days <= route.days) ?? NO_ADVICE_YET,
      })),
  };
}
