// Numbers, durations and moments as people read them. Moments are on the config's clock.

const TIERS = ["critical", "warning", "info"];
const STATUS_WORDS = {
  STALE: "Stale",
  FAILING: "Failing",
  GONE: "Gone",
  UNKNOWN: "Unknown",
  DORMANT: "Dormant",
  OK: "Healthy",
  RETIRED: "Retired",
};
const DAY = 86400;

const number = (value) => Math.round(value).toLocaleString("en-US");
const compact = (value) =>
  value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const CHECK_KINDS = { dbt: "dbt test", dataform: "Dataform assertion" };

function checkName(check) {
  const [, kind, name] = check.match(/^(dbt|dataform):(.+)/s) ?? [];
  if (kind) return `${CHECK_KINDS[kind]} ${name}`;
  return check.startsWith("reported:") ? "reported" : check;
}

/** A share that is never rounded to all or nothing unless it is. */
function percent(part, whole) {
  if (!whole) return "–";
  if (part === 0 || part === whole) return part ? "100%" : "0%";
  const share = (100 * part) / whole;
  if (share < 0.05) return "<0.1%";
  return share >= 99.95 ? ">99.9%" : `${share.toFixed(1)}%`;
}

/** The two largest units: `45 s`, `5 h 20 min`, `3 days 2 h`. */
function duration(length) {
  const whole = Math.max(0, Math.floor(length));
  const days = Math.floor(whole / DAY);
  const terms = [
    [days, days === 1 ? "day" : "days"],
    [Math.floor(whole / 3600) % 24, "h"],
    [Math.floor(whole / 60) % 60, "min"],
    [whole % 60, "s"],
  ];
  const first = terms.findIndex(([count]) => count);
  if (first < 0) return "0 s";
  return terms.slice(first, first + 2).filter(([count]) => count).map((term) => term.join("\u00a0")).join(" ");
}

/**
 * Time formatters for a zone; for UTC if the browser lacks the zone.
 * `names` has the abbreviation of each offset, so that these times read as those in findings do.
 */
function clockIn(timeZone, names = { "+00:00": "UTC" }) {
  let format;
  try {
    format = new Intl.DateTimeFormat("en-GB", {
      timeZone, weekday: "short", day: "numeric", month: "short", year: "numeric",
      hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "longOffset",
    });
  } catch {
    return clockIn("UTC");
  }
  const saying = (say) => (moment) =>
    say(Object.fromEntries(format.formatToParts(moment * 1000).map((p) => [p.type, p.value])));
  const day = (p) => `${p.day} ${p.month.slice(0, 3)}`;
  const zone = (p) => names[p.timeZoneName.slice("GMT".length) || "+00:00"] ?? p.timeZoneName;
  return {
    full: saying((p) => `${p.weekday} ${day(p)} ${p.year} ${p.hour}:${p.minute} ${zone(p)}`),
    short: saying((p) => `${day(p)} ${p.hour}:${p.minute}`),
    day: saying(day),
    weekday: saying((p) => `${p.weekday} ${day(p)}`),
  };
}
