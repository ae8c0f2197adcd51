"""An open incident's cause, who it affects, why it has its tier, and what ends it."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from tablewatch.messages.findings import (
    ACCESS,
    CONFIG,
    FRESHNESS,
    PIPELINE,
    Affected,
    Finding,
    Status,
    Tier,
)
from tablewatch.names import split_name
from tablewatch.text import counted, cut, listed
from tablewatch.times import time_tag
from tablewatch_notifier.summary import Entry

_MOST_NAMED = 3
_NAMES_LENGTH = 150
_ACTIONS = {
    ACCESS: "It ends when a scan can read it. `tablewatch doctor` shows what is missing.",
    CONFIG: "Fix the file until `tablewatch config check` passes.",
    PIPELINE: "Fix it and run it again: a successful run ends this.",
}


def facts(entry: Entry, below: Sequence[Entry]) -> list[tuple[str, str]]:
    """Each label and text. A reader downstream is told only what of theirs is affected."""
    finding = entry.incident.finding
    found = [
        ("Cause", None if entry.advice else _cause(finding)),
        ("Affected", _affected(entry, below)),
        (f"Why {finding.tier}", None if entry.advice else _raised_by(finding)),
    ]
    return [(label, text) for label, text in found if text]


def tier_note(entry: Entry) -> list[str]:
    """The tier of an incident that nothing downstream raised, and why, where that is known."""
    finding = entry.incident.finding
    if entry.advice or _raised_by(finding):
        return []
    tier = finding.tier.capitalize()
    if finding.learned and finding.tier is Tier.INFO:
        return [f"{tier}: unusual, but past no declared limit"]
    is_configured = finding.own_tier and finding.tier is not Tier.WARNING  # Which is the default.
    return [f"{tier}, as configured" if is_configured else tier]


def action(entry: Entry, by_button: bool = False) -> str:
    """The one thing that ends the incident."""
    finding = entry.incident.finding
    if finding.cause:
        return "Fix that first, then rebuild this."
    if finding.is_reported:
        return f"Once it is repaired: `tablewatch incident close {handle(entry)}`"
    if finding.check in _ACTIONS:
        return _ACTIONS[finding.check]
    if finding.status is Status.STALE and finding.table.endswith("*"):
        return (
            f"Load the missing shard or, if none will come, run `tablewatch accept {handle(entry)}`"
        )
    if finding.status is Status.STALE:
        return "Run the load again: new data ends this."
    if is_expectable(finding):
        how = "press Expected." if by_button else f"run `tablewatch accept {handle(entry)}`"
        return f"Repair it or, if it was meant, {how}"
    return "Repair the rows: it ends when the check next passes."


def accept_all(entries: Sequence[Entry]) -> str:
    """The one action for several changes that `accept` can end."""
    names = " ".join(dict.fromkeys(map(handle, entries)))
    how = f"{names}`" if len(names) <= _NAMES_LENGTH else "TABLE...`, which also takes a pattern."
    return f"Repair them or, if it was meant, run `tablewatch accept {how}"


def is_expectable(finding: Finding) -> bool:
    """Whether `accept` can end it. Older detectors do not say so."""
    is_absent = finding.check == FRESHNESS and finding.status is Status.STALE
    is_absent |= finding.status is Status.GONE
    return finding.expectable or is_absent or finding.check in ("volume", "schema")


def some_names(entries: Sequence[Entry]) -> str:
    """The first few tables, and how many more there are."""
    return _some([entry.incident.finding.table for entry in entries], len(entries))


def _cause(finding: Finding) -> str | None:
    if finding.cause:
        return f"It began upstream, at {finding.cause}."
    if finding.diagnosis:
        return sentence(finding.diagnosis, capital=True)
    # An older detector sends only the whole triage, which explains no problem but a missing write.
    if finding.triage and finding.own_tier is None and finding.status is Status.STALE:
        return sentence(finding.triage)
    return None


def _affected(entry: Entry, below: Sequence[Entry]) -> str:
    # A table with several owners comes once for each.
    by_table: dict[str, list[Affected]] = defaultdict(list)
    for each in sorted(entry.affected, key=lambda each: -each.tier.rank):
        by_table[each.table].append(each)
    names = []
    for table, same in by_table.items():
        owners = ", ".join(each.owner for each in same if each.owner)
        names.append(f"{table} ({owners})" if owners else table)
    total = sum(1 + max(each.others for each in same) for same in by_table.values()) or len(below)
    parts = [_some(names, total) if names else some_names(below)]
    if (impact := entry.incident.finding.impact) and not entry.advice:
        if impact.tables + impact.dashboards > total:
            counts = {"table": impact.tables, "dashboard": impact.dashboards}
            reach = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
            parts.append(f"{reach} downstream" + (" in all" if total else ""))
        if broken := max(impact.broken, len(below)):
            parts.append(f"{broken:,} already stale or failing")
    text = "; ".join(filter(None, parts))
    return (
        f"{text}. Since {time_tag(entry.incident.opened_at)}."
        if text and not entry.advice and entry.incident.finding.status is Status.STALE
        else text
    )


def _raised_by(finding: Finding) -> str | None:
    if finding.own_tier is None or finding.own_tier.rank >= finding.tier.rank:
        return None
    affected = finding.impact.affected if finding.impact else ()
    name = next(
        (each.table for each in affected if each.tier is finding.tier), "A table downstream"
    )
    return f"{cut(split_name(name)[-1], 120)} is {finding.tier}, and depends on it."


def _some(names: Sequence[str], total: int) -> str:
    return listed([cut(name, 120) for name in names[:_MOST_NAMED]], total)


def handle(entry: Entry) -> str:
    """The table as a shell takes it, or the incident's id where the name is awkward to paste."""
    table = entry.incident.finding.table
    return shlex.quote(table) if re.fullmatch(r"[\w .:/*-]{1,100}", table) else entry.incident.id


def sentence(text: str, capital: bool = False) -> str:
    """The text with a full stop."""
    # Only a plain word gets a capital; a name or a path must stay as it is spelled.
    if capital and text.partition(" ")[0].isalpha():
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "?", "!", "]")) else text + "."
