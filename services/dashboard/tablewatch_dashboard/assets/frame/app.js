// The frame around the pages: navigation, the as-of time, the alarms, and redrawing.

const PAGES = { now: ["Now", nowPage], trends: ["Trends", trendsPage], tables: ["Tables", tablesPage] };
const HOLD_SECONDS = 120;

/** A report's age in seconds once it has missed a scan and is over an hour old; else 0. */
function reportAge(data) {
  const now = Date.now() / 1000;
  return data.lastScan && now > data.lastScan.overdueAt && now - data.asOf > 3600 ? now - data.asOf : 0;
}

function banner(kind, title, ...text) {
  return h(`div.banner.is-${kind}`, null, icon(kind), h("div", null, h("strong", null, title), h("p", null, text)));
}

/** What is wrong with the monitor itself, judged as of when the data was read. */
function alarms(data, notice, isReport) {
  const scan = data?.lastScan;
  const old = data ? `These figures are old: from ${data.clock.full(data.asOf)}` : "No figures";
  return [
    data?.age > 0 && banner("warning", `This report is ${duration(data.age)} old.`, "Nothing since then is in it."),
    notice && banner(notice.failed ? "critical" : "info", old, notice.text),
    scan && data.overdue &&
      banner(
        "critical",
        `${isReport ? "When this report was made, scans were" : "Scans are"} overdue: none for ${duration(data.asOf - scan.at)}`,
        `They should come every ${duration(scan.every).replace(/^1\sday$/, "day")}. Nothing after ${data.clock.full(scan.at)} is known. `,
        code("tablewatch doctor"), " looks for the cause.",
      ),
    data && !scan && data.tables.length > 0 &&
      banner("critical", "No scan has completed", "Findings are recorded, but no scan has reached the notifier whole."),
    data?.pending.map((each) =>
      banner("warning", `${counted(each.waiting, "alert")} not delivered to ${each.to}`, `Since ${data.clock.full(each.since)}: ${each.error}`)),
  ];
}

function asOfLine(data, isReport) {
  const scan = data.lastScan;
  const status = data.overdue ? "critical" : data.doubtful ? "UNKNOWN" : "OK";
  return [
    h(`span.scan.is-${status}`, { id: "last-scan", title: scan && data.clock.full(scan.at) }, icon(status),
      scan ? `Last complete scan ${data.clock.short(scan.at)}` : "No scan yet", scan && data.overdue && ", overdue"),
    h("span", { id: "as-of" }, `${isReport ? "Report as" : "As"} of ${data.clock.full(data.asOf)}`),
  ];
}

/** Takes the place of a page that cannot be fetched or drawn, so that the last one does not stay. */
function failure(error) {
  console.error(error);
  return banner("critical", "This page could not be shown", error.message);
}

function firstRunPage(data) {
  const steps = data.lastScan
    ? [h("p", null, "Scans run, but find no table in ", code(data.watch.join(", ")), ". This says why:"), codeBlock("tablewatch doctor")]
    : [
        h("p", null, "No scan is recorded in ", code(data.state), ". This makes one:"),
        codeBlock("tablewatch run --once"),
        h("p", null, "In a deployment, ", code("tablewatch tick"), " does."),
      ];
  return h("section.card", null, emptyState("pulse", "Nothing is being watched yet", steps));
}

function themeButton() {
  const root = document.documentElement;
  function remembered(theme) {
    try {
      if (theme) localStorage.setItem("tablewatch-theme", theme);
      return localStorage.getItem("tablewatch-theme");
    } catch {
      return theme; // Some browsers give a file no storage.
    }
  }
  function toggle() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = remembered((root.dataset.theme || system) === "dark" ? "light" : "dark");
  }
  root.dataset.theme = remembered() ?? "";
  return h("button.button", { id: "theme", onclick: toggle, "aria-label": "Switch between light and dark" }, icon("theme"));
}

function start(source) {
  const filters = filterBar(render);
  const tabs = Object.entries(PAGES).map(([page, [title]]) => h("a", { id: `to-${page}` }, title));
  const asOf = h("div.as-of");
  const alarmBox = h("div.alarms", { id: "alarms", role: "alert" });
  const main = h("main", { tabindex: "-1" });
  let data = null;
  let drawn = null;
  let turn = 0;
  let notice = null;

  async function content(route) {
    if (route.page === "table") return tablePage(data, route, await source.details(route.name));
    const [title, page] = PAGES[route.page];
    return [h("h1.unseen", null, title), data.tables.length ? page(data, route) : firstRunPage(data)];
  }

  function retitle() {
    const route = currentRoute();
    const warning = notice?.mark ?? (data?.overdue ? "Overdue" : data?.age ? "Old report" : null);
    const mark = warning ? `${warning} · ` : data?.open.length ? `(${data.open.length}) ` : "";
    document.title = `${mark}${route.name ?? PAGES[route.page][0]} · Tablewatch`;
  }

  async function render() {
    if (!data) return;
    const [route, mine] = [currentRoute(), ++turn];
    retitle();
    filters.update(data, route);
    filters.element.hidden = !data.tables.length;
    const place = [route.page, route.name, route.p].join();
    if (place !== drawn) viewState.clear();
    const nodes = present([await content(route).catch(failure)]);
    if (mine !== turn) return; // The reader has moved on while a table was being fetched.
    Object.keys(PAGES).forEach((page, i) => {
      tabs[i].href = link(route, { page, status: "", sort: "" });
      tabs[i].ariaCurrent = page === (route.page === "table" ? "tables" : route.page) ? "page" : null;
    });
    const focused = main.contains(document.activeElement) ? document.activeElement : null;
    main.replaceChildren(...nodes);
    if (focused) (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
    if (drawn && place !== drawn) scrollTo(0, 0);
    drawn = place;
  }

  /** Whether the reader is reading a chart, which a redraw would take away. */
  const isBeingRead = () => main.querySelector(".plot:hover, .plot:focus");

  let held = null;
  function redraw() {
    clearTimeout(held);
    held = null;
    if (data) asOf.replaceChildren(...asOfLine(data, source.isReport));
    render();
  }

  function sound() {
    const fresh = h("div", null, alarms(data, notice, source.isReport));
    // Replacing an alert with the same words would have a screen reader say it again.
    if (fresh.textContent !== alarmBox.textContent) alarmBox.replaceChildren(...fresh.children);
  }

  source.watch((latest, problem) => {
    const age = source.isReport ? reportAge(latest) : 0;
    notice = problem;
    data = latest && { ...latest, age, doubtful: latest.overdue || age > 0 || Boolean(notice?.failed) };
    sound();
    retitle();
    main.classList.toggle("doubtful", Boolean(data?.doubtful));
    // Put off a redraw while a chart is being read, but not for ever: a wall display must update.
    if (isBeingRead()) held ??= setTimeout(redraw, HOLD_SECONDS * 1000);
    else redraw();
  });
  addEventListener("hashchange", redraw);

  const brand = h("a.brand", { href: "#/now" }, h("span.logo", null, icon("pulse")), "Tablewatch");
  document.getElementById("app").replaceChildren(
    h("button.skip", { onclick: () => main.focus() }, "Skip to the content"),
    patterns(),
    h("header.top", null, h("div.frame", null, brand, h("nav.tabs", { "aria-label": "Pages" }, tabs), asOf, themeButton())),
    h("div.frame.body", null, alarmBox, filters.element, main),
  );
}

const embedded = document.getElementById("data");
start(embedded ? reportSource(embedded.textContent) : serverSource());
