// Charts. Each is drawn at the width that it gets, and can be read by pointer or arrow keys.

const MARGIN = { left: 44, right: 8, top: 10, bottom: 24 };

const scale = (from, to, start, end) => (value) =>
  start + ((value - from) / (to - from || 1)) * (end - start);

/** A round step that divides a range into at most so many parts. */
function roundStep(range, parts) {
  const power = 10 ** Math.floor(Math.log10(Math.max(range / parts, 1)));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step * parts >= range);
}

function box(kind, left, right, top, bottom, rx = 0) {
  const size = { width: Math.max(right - left, 0), height: Math.abs(bottom - top) };
  return svg("rect", { class: kind, x: left, y: Math.min(top, bottom), rx, ...size });
}

function gridLine(width, y, label) {
  return [
    svg("line", { class: "rule", x1: MARGIN.left, x2: width - MARGIN.right, y1: y, y2: y }),
    svg("text", { x: MARGIN.left - 8, y: y + 4, "text-anchor": "end" }, label),
  ];
}

/** As many of the labels, each `{x, text}`, as fit, counting back from the last. */
function axisLabels(labels, width, height) {
  const fitting = Math.max(1, Math.floor(width / 70));
  const every = [1, 2, 3, 7, 14, 21, 30].find((n) => labels.length / n <= fitting) ?? 30;
  return labels
    .filter((_, i) => (labels.length - 1 - i) % every === 0)
    .map(({ x, text }) =>
      svg("text", { x: Math.min(x, width - 22), y: height - 6, "text-anchor": "middle" }, text));
}

/** The stripes that mark unknown time. The page holds them once. */
function patterns() {
  const stripes = (id, angle) =>
    svg(
      "pattern",
      { id, width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: `rotate(${angle})` },
      box("ground", 0, 5, 0, 5),
      box("stripe", 0, 1.6, 0, 5),
    );
  return svg("svg", { class: "defs", "aria-hidden": "true" }, svg("defs", null, stripes("hatch", 45)));
}

/** `draw(width)` gives `shapes`, and `stops`: the `{x, text}` that a reader can step through. */
function chart(label, height, legend, draw) {
  const readout = h("output.readout", { "aria-live": "polite" });
  let stops = [];
  let cursor = null;
  let at = -1;
  function point(index) {
    at = index;
    readout.textContent = stops[at]?.text ?? "";
    cursor?.setAttribute("transform", `translate(${stops[at]?.x ?? -10})`);
  }
  function hover(event) {
    const x = event.clientX - plot.getBoundingClientRect().left;
    const distances = stops.map((stop) => Math.abs(stop.x - x));
    point(distances.indexOf(Math.min(...distances)));
  }
  function step(event) {
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: stops.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    point(Math.max(0, Math.min(to, stops.length - 1)));
  }
  const plot = h("div.plot", {
    tabindex: "0",
    role: "group",
    "aria-label": `${label}. Arrow keys read its values.`,
    style: { height: `${height}px` },
    onpointermove: hover,
    onpointerdown: hover,
    onpointerleave: (event) => event.pointerType === "mouse" && point(-1),
    onfocus: () => at < 0 && point(stops.length - 1),
    onblur: () => point(-1),
    onkeydown: step,
  });
  const observer = new ResizeObserver(() => {
    if (!plot.isConnected) return observer.disconnect();
    const width = plot.clientWidth;
    const drawn = draw(width);
    stops = drawn.stops;
    cursor = svg("line", { class: "cursor", y1: 0, y2: height - MARGIN.bottom });
    plot.replaceChildren(svg("svg", { width, height, "aria-hidden": "true" }, drawn.shapes, cursor));
    return point(at);
  });
  observer.observe(plot);
  const keys = legend.map(([kind, text]) => h("span.key", null, h(`i.${kind}`), text));
  return h("figure.chart", null, plot, h("figcaption", null, h("span.legend", null, keys), readout));
}

/** A chart with a column for each day. `column(day, left, right)` draws one. */
function dailyChart(data, days, { label, height, legend, rules, column, say }) {
  return chart(label, height, legend, (width) => {
    const x = scale(0, days.length, MARGIN.left, width - MARGIN.right);
    const gap = Math.min((x(1) - x(0)) * 0.14, 14);
    const labels = days.map((day, i) => ({ x: x(i + 0.5), text: data.clock.day(day.at) }));
    return {
      shapes: [
        rules.map(([y, text]) => gridLine(width, y, text)),
        days.map((day, i) => column(day, x(i) + gap, x(i + 1) - gap)),
        axisLabels(labels, width, height),
      ],
      stops: days.map((day, i) => ({
        x: x(i + 0.5),
        text: `${data.clock.weekday(day.at)}: ${say(day)}`,
      })),
    };
  });
}

/** Tables gone stale above the line, and tables recovered below it. */
function transitionsChart(data, days, height) {
  const most = Math.max(1, ...days.flatMap((day) => [day.wentStale, day.recovered]));
  const step = most <= 20 ? Math.ceil(most / 2) : roundStep(most, 2);
  const y = scale(-2 * step, 2 * step, height - MARGIN.bottom, MARGIN.top);
  const unwatched = (day) => day.unknown * 2 > day.all;
  return dailyChart(data, days, {
    label: "Tables gone stale and recovered each day",
    height,
    legend: [["stale", "Went stale (up)"], ["fresh", "Recovered (down)"], ["unknown", "Mostly unwatched"]],
    rules: [-2, -1, 0, 1, 2].map((n) => [y(n * step), compact(Math.abs(n * step))]),
    column: (day, left, right) => [
      unwatched(day) && box("unknown", left, right, y(2 * step), y(-2 * step)),
      day.wentStale > 0 && box("stale", left, right, y(day.wentStale), y(0) - 1, 2),
      day.recovered > 0 && box("fresh", left, right, y(0) + 1, y(-day.recovered), 2),
    ],
    say: (day) =>
      `${day.wentStale} went stale, ${day.recovered} recovered` +
      (unwatched(day) ? "; mostly unwatched" : ""),
  });
}

/** The share of each day that was not fresh: stale at the bottom, and unknown on top of it. */
function sharesChart(data, days, height) {
  const part = (day, length) => (day.all ? (100 * length) / day.all : 0);
  // Scaled to the stale time: one day that nobody watched would flatten all the others.
  const most = Math.max(4, ...days.map((day) => part(day, day.stale)));
  const step = roundStep(most, 5);
  const steps = Math.ceil(most / step);
  const line = scale(0, steps * step, height - MARGIN.bottom, MARGIN.top);
  const y = (value) => line(Math.min(value, steps * step));
  const isCut = days.some((day) => part(day, day.stale + day.unknown) > steps * step);
  return dailyChart(data, days, {
    label: "The share of each day that tables spent stale or unknown",
    height,
    legend: [["stale", "Stale"], ["unknown", isCut ? "Unknown (cut off at the top)" : "Unknown"]],
    rules: dayRange(0, steps + 1).map((n) => [y(n * step), `${n * step}%`]),
    column: (day, left, right) => [
      box("unknown", left, right, y(part(day, day.stale + day.unknown)), y(part(day, day.stale))),
      box("stale", left, right, y(part(day, day.stale)), y(0), 2),
    ],
    say: (day) =>
      ["fresh", "stale", "unknown"].map((key) => `${percent(day[key], day.all)} ${key}`).join(", "),
  });
}
