"""What happened to what, in a few words: for one incident, and for a list of them."""

from collections.abc import Sequence

from tablewatch.messages.findings import ACCESS, CONFIG, PIPELINE, Event, Finding, Status, is_test
from tablewatch.names import NameKind, split_name
from tablewatch.text import counted, one_line
from tablewatch_notifier.rendering.plain_text import shorten
from tablewatch_notifier.summary import Entry, News

_NAME_LENGTH = 50
# Each phrase after one name, and after several.
_STOPPED = "has stopped loading", "have stopped loading"
_DELETED = "was deleted", "were deleted"
_BY_STATUS = {Status.STALE: _STOPPED, Status.GONE: _DELETED}
_BY_CHECK = {
    ACCESS: ("cannot be checked in full", "cannot be checked in full"),
    CONFIG: ("cannot be used", "cannot be used"),
    PIPELINE: ("failed", "failed"),
    "volume": ("has an unexpected number of rows", "have unexpected numbers of rows"),
    "schema": ("changed its columns", "changed their columns"),
}
_BY_ENDING = {
    Event.FIXED: ("recovered", "recovered"),
    Event.GONE: _DELETED,
    Event.RETIRED: ("is no longer watched", "are no longer watched"),
}
_LABELS = {
    Event.FIXED: "recovered",
    Event.ACCEPTED: "accepted",
    Event.GONE: "deleted",
    Event.RETIRED: "no longer watched",
    None: "closed",
}


def ended_label(entry: Entry) -> str:
    """How an incident ended, in a word or three."""
    if entry.ending and entry.ending.renamed_to:
        return "renamed"
    return _LABELS[entry.ending.event if entry.ending else None]


def short_name(finding: Finding) -> str:
    """The last part of the name of a table, dataset or pipeline."""
    if finding.check == CONFIG:
        return "Tablewatch's new config"
    return _last_part(finding.table)


def _last_part(name: str) -> str:
    return shorten(one_line(split_name(name)[-1]), _NAME_LENGTH)


def headline(entry: Entry) -> str:
    """The phrase that follows the incident's name."""
    return _phrases(entry)[0]


def title(entries: Sequence[Entry]) -> str:
    """`orders doubled`, `4 tables in shopify have stopped loading`, or the first and a count."""
    first, *others = entries
    findings = [entry.incident.finding for entry in entries]
    name, (singular, plural) = short_name(findings[0]), _phrases(first)
    tables = {finding.table for finding in findings}
    if len(tables) == 1 and all(headline(entry) == singular for entry in others):
        return f"{name} {singular}"
    if not plural or len(tables) < len(entries) or any(_phrases(e)[1] != plural for e in others):
        rest = (
            f"{len(others):,} more ended" if first.ending else counted(len(others), "more problem")
        )
        return f"{name} {singular}, and {rest}"
    if len(others) == 1 and name != short_name(findings[1]):
        return f"{name} and {short_name(findings[1])} {plural}"
    datasets = {tuple(split_name(table)[:2]) for table in tables}
    if len(datasets) == 1 and all(NameKind.of(table) is NameKind.TABLE for table in tables):
        return f"{len(tables):,} tables in {shorten(datasets.pop()[1], _NAME_LENGTH)} {plural}"
    return f"{name} and {len(others):,} more {plural}"


def title_says_all(entries: Sequence[Entry]) -> bool:
    """Whether the title of these entries leaves nothing for their own headlines to add."""
    tables = {entry.incident.finding.table for entry in entries}
    specific = any(e.incident.finding.headline and ended_label(e) != "recovered" for e in entries)
    return len(tables) == len(entries) and len(set(map(_phrases, entries))) == 1 and not specific


def _phrases(entry: Entry) -> tuple[str, str | None]:
    """After its name, and after the names of several like it, if they can share a phrase."""
    finding = entry.incident.finding
    if entry.ending:
        if new_name := entry.ending.renamed_to:
            return f"was renamed to {_last_part(new_name)}", "were renamed"
        if entry.ending.event is Event.RETIRED and is_test(finding.check):
            return "had a failing test removed", "had failing tests removed"
        if entry.ending.event and entry.ending.event in _BY_ENDING:
            return _BY_ENDING[entry.ending.event]
        label = ended_label(entry)
        singular, plural = _problem(finding)
        return f"{singular} ({label})", f"{plural or 'had problems'} ({label})"
    if entry.advice:
        return "should not be relied on", "should not be relied on"
    if entry.news is News.FLAPPING or entry.flapped:
        return "is flapping", "are flapping"
    return _problem(finding)


def _problem(finding: Finding) -> tuple[str, str | None]:
    usual = _BY_STATUS.get(finding.status) or _BY_CHECK.get(finding.check)
    if finding.headline:
        plural = "have more rows than usual" if finding.rising else usual[1] if usual else None
        return one_line(finding.headline), None if finding.status is Status.GONE else plural
    if finding.is_reported:
        return "is reported wrong", "are reported wrong"
    check = shorten(one_line(finding.check), 60)
    return usual or (f"fails the check {check}", f"fail the check {check}")
