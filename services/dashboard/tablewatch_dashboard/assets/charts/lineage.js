// The lineage around a table: a column of boxes for each level, and the links drawn behind them.
// On a phone the levels run down the page, and the links down its left edge.

const narrow = matchMedia("(max-width: 700px)");
const MORE_NODES = 25;
const LEVEL_TITLES = { "-1": "Made from", 0: "Here", 1: "Feeds" };
const levelTitle = (level) => LEVEL_TITLES[level] ?? `${Math.abs(level)} links ${level < 0 ? "upstream" : "downstream"}`;

/** The nodes with what the overview knows of each: those on the path first, then the worst. */
function lineageNodes(data, lineage) {
  const causes = new Set(lineage.causePaths.map(([first]) => first));
  const order = Object.keys(STATUS_WORDS);
  const nodes = records(lineage.nodes).map((node, index) => {
    const status = data.byName.get(node.name)?.status;
    const board = Object.hasOwn(lineage.dashboards, node.name) ? lineage.dashboards[node.name] : null;
    // A dashboard is what people see, so it comes before the healthy tables.
    const rank = status ? order.indexOf(status) : board ? order.indexOf("OK") - 0.5 : order.length;
    const isCause = causes.size ? causes.has(index) : node.level === 0 && node.onPath === 1;
    const word = STATUS_WORDS[status] ?? (board ? "Dashboard" : "Not watched");
    return { ...node, index, status, board, rank, isCause, word };
  });
  return nodes.sort((a, b) => b.onPath - a.onPath || a.rank - b.rank);
}

function nodeBox(data, route, node) {
  const { name, board, status, level } = node;
  const kind = status ?? (board ? "dashboard" : "unwatched");
  const target = board
    ? isWebLink(board.url) && outward(board.url)
    : status && level !== 0 && { href: link(route, { page: "table", name }) };
  const marks = `${node.onPath ? ".on-path" : ""}${level === 0 ? ".here" : ""}`;
  return h(
    `${target ? "a" : "div"}.node.is-${kind}${marks}`,
    { ...target, title: board?.name ?? name },
    h("span.name", null, board ? h("span.leaf", null, board.name) : dottedName(name, node.inBigQuery)),
    h("span.line", null,
      h("span.state", null, icon(kind), node.word),
      node.isCause && h("span.cause", null, "Cause"),
      board && muted(board.owners.join(", ")),
      node.further > 0 && muted(`${number(node.further)} more ${level < 0 ? "before" : "after"} it`)),
  );
}

/** The box for the rest of a level, with their counts by status. */
function restBox(level, rest, onclick) {
  const words = [...Map.groupBy(rest, (node) => node.word)].map(([word, own]) => `${number(own.length)} ${word.toLowerCase()}`);
  return h("button.node.rest", { id: `more-level${level}`, onclick },
    h("strong", null, `${number(rest.length)} more`), muted(words.join(", ")));
}

/** The curve between two boxes, given as rectangles. */
function linkCurve(from, to) {
  const [y1, y2] = [from, to].map((box) => box.top + box.height / 2);
  if (narrow.matches || Math.abs(from.left - to.left) < 1) {
    const bend = from.left - Math.min(36, 16 + Math.abs(y2 - y1) / 14);
    return `M${from.left} ${y1}C${bend} ${y1} ${bend} ${y2} ${to.left - 7} ${y2}`;
  }
  const [x1, x2] = from.left < to.left ? [from.right, to.left - 7] : [from.left, to.right + 7];
  const curve = (xa, ya, xb, yb) => `C${(xa + xb) / 2} ${ya} ${(xa + xb) / 2} ${yb} ${xb} ${yb}`;
  if (Math.abs(x2 - x1) < from.width) return `M${x1} ${y1}${curve(x1, y1, x2, y2)}`;
  // It skips a level, so it runs between the rows: behind a box, it would seem to start there.
  const [lane, turn] = [y2 > y1 ? to.top - 5 : to.bottom + 5, 40 * Math.sign(x2 - x1)];
  return `M${x1} ${y1}${curve(x1, y1, x1 + turn, lane)}H${x2 - turn}${curve(x2 - turn, lane, x2, y2)}`;
}

function linkShapes(graph, links, boxes) {
  const origin = graph.getBoundingClientRect();
  const places = new Map([...new Set(boxes.values())].map((box, id) => {
    const { x, y, width, height } = box.getBoundingClientRect();
    return [box, { id, rectangle: new DOMRect(x - origin.x, y - origin.y, width, height) }];
  }));
  // Links to the nodes that one box stands for are drawn once, and the path is drawn on top.
  const shapes = new Map();
  for (const [a, b, onPath] of links.toSorted((one, other) => one[2] - other[2])) {
    const [from, to] = [a, b].map((index) => places.get(boxes.get(index)));
    if (!from || !to || from === to) continue;
    shapes.delete(`${from.id} ${to.id}`);
    shapes.set(`${from.id} ${to.id}`, [from.rectangle, to.rectangle, onPath ? "on-path" : "off-path"]);
  }
  const arrow = (kind) =>
    svg("marker", { id: `arrow-${kind}`, class: kind, markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 10, refX: 1, refY: 5, orient: "auto" },
      svg("path", { d: "M0 0.5L8 5 0 9.5z" }));
  return [
    svg("defs", null, arrow("on-path"), arrow("off-path")),
    ...[...shapes.values()].map(([from, to, kind]) =>
      svg("path", { class: `link ${kind}`, d: linkCurve(from, to), "marker-end": `url(#arrow-${kind})` })),
  ];
}

function causeSentence(data, route, lineage) {
  const nodes = records(lineage.nodes);
  const step = (index, i) => [i > 0 && " → ", tableLink(data, route, nodes[index].name, nodes[index].inBigQuery)];
  return lineage.causePaths.map((path) => h("p.cause-path", null, h("strong", null, "From the cause: "), path.map(step)));
}

function lineageCard(data, route, lineage) {
  const nodes = lineageNodes(data, lineage);
  if (nodes.length === 1) return card("lineage", "Lineage", {}, nothing("No table is known to feed it or read it."));
  const levels = [...Map.groupBy(nodes, (node) => node.level)].sort(([a], [b]) => a - b);
  const few = narrow.matches ? 3 : 5;
  const lines = svg("svg", { "aria-hidden": "true" });
  const graph = h("div.graph");
  const boxes = new Map();
  const drawLinks = () => lines.replaceChildren(...linkShapes(graph, lineage.links, boxes));

  function column([level, all]) {
    const sought = (viewState.get("lineage") ?? "").trim().toLowerCase();
    const isFound = (node) => `${node.name} ${node.board?.name ?? ""} ${node.word}`.toLowerCase().includes(sought);
    const found = all.filter((node) => level === 0 || (level < 0 && node.onPath) || isFound(node));
    const limit = viewState.get(level) ?? few;
    const count = found.length > limit + 1 ? limit : found.length;
    const shown = found.slice(0, count).map((node) => boxes.set(node.index, nodeBox(data, route, node)).get(node.index));
    const rest = found.slice(count);
    const more = rest.length > 0 && restBox(level, rest, () => {
      viewState.set(level, count + MORE_NODES);
      drawBoxes();
      document.getElementById(`more-level${level}`)?.focus({ preventScroll: true });
    });
    for (const node of rest) boxes.set(node.index, more);
    const total = found.length < all.length ? `${number(found.length)} of ${number(all.length)}` : number(all.length);
    return h("div.level", null, h("h3", null, levelTitle(level), all.length > few && ` (${total})`), shown, more);
  }

  function drawBoxes() {
    boxes.clear();
    graph.replaceChildren(lines, ...levels.map(column));
    if (graph.isConnected) drawLinks();
  }

  function search(event) {
    viewState.set("lineage", event.target.value);
    drawBoxes();
  }

  const scroller = h("div.scroller", { onscroll: () => viewState.set("lineage scroll", scroller.scrollLeft) }, graph);
  const observer = new ResizeObserver(() => {
    if (!graph.isConnected) return observer.disconnect();
    const here = graph.querySelector(".here");
    scroller.scrollLeft = viewState.get("lineage scroll") ?? here.offsetLeft + here.offsetWidth + 40 - scroller.clientWidth;
    return drawLinks();
  });
  observer.observe(graph);
  drawBoxes();
  const words = "Find by name or status";
  const input = h("input", { id: "lineage-search", type: "search", placeholder: words, "aria-label": words, value: viewState.get("lineage"), oninput: search });
  const action = levels.some(([, all]) => all.length > few + 1) && h("label.search", null, icon("search"), input);
  return card("lineage", "Lineage", { action }, causeSentence(data, route, lineage), scroller);
}
