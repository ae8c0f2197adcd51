// The charts of one table: its writes against its deadline, and its row counts in their band.

const CLOCK_STEPS = { min: [1, 2, 5, 10, 15, 30], h: [1, 2, 3, 6, 12, 24] };

function dayLabels(data, from, x, width, height) {
  const starts = data.edges.slice(0, -1).filter((at) => at >= from);
  return axisLabels(starts.map((at) => ({ x: x(at), text: data.clock.day(at) })), width, height);
}

/** Each write as a bar as tall as the gap before it, over the incidents and unknown time. */
function writesChart(data, route, details) {
  const height = 230;
  const [from, now] = [data.edges.at(-1 - route.days), data.asOf];
  const deadline = details.staleAt > now ? details.staleAt : null;
  const to = Math.min(deadline ?? now, now + (now - from) / 6) + (now - from) / 80;
  let at = 0;
  const all = details.writeGaps.map((gap, i) => ({
    at: (at += gap),
    gap: i ? gap : null,
    thinned: details.thinned.includes(i),
  }));
  const last = all.at(-1)?.at;
  // Nothing is known of the silence after the table was last read.
  const unreadSince = details.blind.find(([, end]) => end >= now)?.[0] ?? now;
  const readAt = Math.max(last ?? 0, Math.min(unreadSince, data.lastScan?.at ?? now));
  const writes = all.filter((write) => write.at >= from);
  const incidents = details.incidents.filter((each) => (each.endedAt ?? now) >= from);
  const silences = writes.filter((write) => !write.thinned).map((write) => write.gap ?? 0);
  const longest = Math.max(60, ...silences, details.usual ?? 0, readAt - (last ?? readAt));
  const [unit, size] = longest > 4 * DAY ? ["d", DAY] : longest > 7200 ? ["h", 3600] : ["min", 60];
  const step = CLOCK_STEPS[unit]?.find((n) => 5 * n * size > longest) ?? roundStep(longest / size, 4);
  const steps = Math.floor(longest / size / step) + 1;
  const y = scale(0, steps * step * size, height - MARGIN.bottom, MARGIN.top + 10);
  const legend = [
    ["write", "Write, by the silence before it"],
    writes.some((write) => write.thinned) && ["busy", "Frequent writes"],
    ["silent", "Silence so far"],
    details.usual && ["usual", "Usual gap"],
    ["outage", "Incident"],
    ["unknown", "Not watched"],
  ];
  return chart("Writes and incidents", height, legend.filter(Boolean), (width) => {
    const line = scale(from, to, MARGIN.left, width - MARGIN.right);
    const x = (moment) => line(Math.max(from, Math.min(moment, to)));
    const band = (kind, start, end) =>
      end > from && box(kind, x(start), Math.max(x(end), x(start) + 2), MARGIN.top + 10, y(0));
    const upright = (kind, moment, top) =>
      svg("line", { class: kind, x1: x(moment), x2: x(moment), y1: y(0), y2: top });
    const stem = (write) =>
      write.thinned
        ? box("busy", x(write.at - write.gap), x(write.at), y(0) - 5, y(0))
        : [upright("stem", write.at, y(write.gap ?? 0)), svg("circle", { class: "write", cx: x(write.at), cy: y(write.gap ?? 0), r: 2.5 })];
    const said = (write) =>
      `Written ${data.clock.short(write.at)}` +
      (write.gap && !write.thinned ? `, after ${duration(write.gap)}` : "");
    return {
      shapes: [
        dayRange(0, steps + 1).map((n) => gridLine(width, y(n * step * size), `${n * step} ${unit}`)),
        [...data.unwatched, ...details.blind].map(([start, end]) => band("unknown", start, end)),
        incidents.map((each) => band("outage", each.openedAt, each.endedAt ?? now)),
        details.usual && svg("line", { class: "usual", x1: x(from), x2: x(to), y1: y(details.usual), y2: y(details.usual) }),
        writes.map(stem),
        last && readAt > from && svg("path", { class: "waiting", d: `M${x(last)} ${y(Math.max(0, from - last))}L${x(readAt)} ${y(readAt - last)}` }),
        deadline && deadline <= to && [
          upright("deadline", deadline, MARGIN.top + 6),
          svg("text", { x: x(deadline), y: MARGIN.top, "text-anchor": "end" }, "next deadline"),
        ],
        dayLabels(data, from, x, width, height),
      ],
      stops: [
        ...writes.map((write) => ({ x: x(write.at), text: said(write) })),
        ...incidents.map((each) => ({
          x: x(each.openedAt),
          text: `${STATUS_WORDS[each.event]} (${checkName(each.check)}) from ${data.clock.short(each.openedAt)}`,
        })),
      ].sort((a, b) => a.x - b.x),
    };
  });
}

/** One measure of a column. Sizes are on a log scale, where a change of unit flattens nothing. */
function valuesChart({ title, isShare, days, usual }) {
  const height = 190;
  const values = days.map(([, value]) => value);
  const place = isShare ? (value) => 100 * value : (value) => Math.log10(value || 1);
  const step = isShare ? roundStep(place(Math.max(0.04, ...values)), 4) : 1;
  const floor = isShare ? 0 : Math.floor(place(Math.min(...values)));
  const ceiling = Math.max(floor + 1, Math.ceil(place(Math.max(...values)) / step));
  const line = scale(floor * step, ceiling * step, height - MARGIN.bottom, MARGIN.top);
  const y = (value) => line(place(value));
  const digits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 2 });
  const text = (value) => (isShare ? `${digits(100 * value)}%` : digits(value));
  const tick = (n) => (isShare ? `${n * step}%` : n < 0 ? digits(10 ** n) : compact(10 ** n));
  const date = (day) => clockIn("UTC").day(Date.parse(day) / 1000);
  const legend = [["write", "A day"], ["band", "Usual range"], ["odd", "Unusual"]];
  return chart(`${title}, against its usual range`, height, legend, (width) => {
    const x = scale(-0.5, days.length - 0.5, MARGIN.left, width - MARGIN.right);
    const range = usual ? `; usually ${[...new Set(usual.map(text))].join(" to ")}` : "";
    return {
      shapes: [
        dayRange(floor, ceiling + 1).map((n) => gridLine(width, line(n * step), tick(n))),
        usual && box("band", x(-0.5), x(days.length - 0.5), y(usual[1]) - 4, y(usual[0]) + 4),
        svg("polyline", { class: "trace", points: values.map((value, i) => `${x(i)},${y(value)}`).join(" ") }),
        days.map(([, value, flagged], i) => pointMark(x(i), y(value), flagged)),
        axisLabels(days.map(([day], i) => ({ x: x(i), text: date(day) })), width, height),
      ],
      stops: days.map(([day, value], i) => ({ x: x(i), text: `${date(day)}: ${text(value)}${range}` })),
    };
  });
}

const pointMark = (x, y, odd) =>
  odd
    ? svg("path", { class: "odd", d: `M${x} ${y - 6}l6 6-6 6-6-6z` })
    : svg("circle", { class: "write", cx: x, cy: y, r: 2.5 });

/** Each remembered count, and the band that the counts before it gave. Points are evenly spaced. */
function volumeChart(data, volume) {
  const height = 190;
  const points = records(volume.points);
  const values = points.map((point) => point.value);
  // One wide band must not flatten the counts themselves.
  const most = Math.max(1, ...values, ...points.map((p) => Math.min(p.high ?? 0, 2 * Math.max(...values))));
  const least = Math.min(0, ...values);
  const step = roundStep(most - least, 4);
  const [floor, ceiling] = [Math.floor(least / step), Math.ceil(most / step)];
  const line = scale(floor * step, ceiling * step, height - MARGIN.bottom, MARGIN.top);
  const y = (value) => line(Math.min(value, ceiling * step));
  const legend = [["write", capital(`${volume.unit}s`)], ["band", "Usual band"], ["odd", "Outside it"]];
  return chart("Row counts and their usual band", height, legend, (width) => {
    const x = scale(-0.5, points.length - 0.5, MARGIN.left, width - MARGIN.right);
    const usual = ({ low, high }) =>
      low === null ? "" : `; usual ${number(low)} ${high === null ? "or more" : `to ${number(high)}`}`;
    return {
      shapes: [
        dayRange(floor, ceiling + 1).map((n) => gridLine(width, y(n * step), compact(n * step))),
        points.map((p, i) => p.low !== null && box("band", x(i - 0.5), x(i + 0.5), y(p.high ?? Infinity), y(p.low))),
        svg("polyline", { class: "trace", points: points.map((p, i) => `${x(i)},${y(p.value)}`).join(" ") }),
        points.map((p, i) => pointMark(x(i), y(p.value), p.odd)),
        axisLabels(points.map((p, i) => ({ x: x(i), text: data.clock.day(p.at) })), width, height),
      ],
      stops: points.map((p, i) => ({
        x: x(i),
        text: `${data.clock.weekday(p.at)}: about ${counted(p.value, volume.unit)}${usual(p)}`,
      })),
    };
  });
}
