"""What holds back alerts at the moment: acknowledgements, silences, snoozes and quiet windows."""

from collections.abc import Iterator, Sequence

from tablewatch.messages.commands import Silence
from tablewatch.messages.findings import Incident, Tier
from tablewatch.names import Pattern, split_name
from tablewatch_dashboard.shapes import Hold
from tablewatch_dashboard.spans import seconds
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_notifier.api import Muting


class Holds:
    """The holds in force. Many tables may share one, so they refer to `listed` by index."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._mutings = list(_mutings(snapshot))
        self.listed = [hold for hold, _ in self._mutings]
        self._acknowledged: dict[str, int] = {}
        for key, row in snapshot.tracked.items():
            if (mark := row.acknowledged) and not row.ending and snapshot.now < mark.until:
                self._acknowledged[key] = len(self.listed)
                self.listed.append(
                    Hold(
                        kind="acknowledged",
                        by=mark.by,
                        until=seconds(mark.until),
                        reason=mark.reason,
                    )
                )

    def on_incident(self, incident: Incident) -> list[int]:
        """The indexes of the holds on an incident's alerts or reminders."""
        muted = [i for i, (_, each) in enumerate(self._mutings) if each.mutes(incident.finding)]
        acknowledged = self._acknowledged.get(incident.id)
        return muted if acknowledged is None else [acknowledged, *muted]

    def on_table(self, name: str, tier: Tier, incidents: Sequence[Incident]) -> list[int]:
        """The indexes of the holds on a table's open incidents, or on any that opened now."""
        found = [index for incident in incidents for index in self.on_incident(incident)]
        for index, (_, muting) in enumerate(self._mutings):
            snoozed = any(is_about(each, name) for each in muting.snoozes)
            if snoozed or any(
                (not patterns or any(each.covers(*split_name(name)) for each in patterns))
                and (not tiers or (tier in tiers and not incidents))
                for patterns, tiers in muting.rules
            ):
                found.append(index)
        return list(dict.fromkeys(found))


def is_about(silence: Silence, name: str) -> bool:
    """Whether a silence's pattern covers the table, or a snooze names it."""
    if silence.only:
        return any(table == name for table, _ in silence.only)
    return Pattern.parse(silence.pattern).covers(*split_name(name))


def _mutings(snapshot: Snapshot) -> Iterator[tuple[Hold, Muting]]:
    for each in snapshot.silences:
        if snapshot.now < each.until:
            kind = "snoozed" if each.only else "silenced"
            yield (
                Hold(kind=kind, by=each.by, until=seconds(each.until), reason=each.reason),
                Muting([], [each]) if each.only else Muting([([Pattern.parse(each.pattern)], ())]),
            )
    for window in snapshot.config.quiet_windows:
        if end := window.ends_at(snapshot.now, snapshot.config.timezone):
            yield (
                Hold(kind="quiet", by="", until=seconds(end), reason=window.reason or ""),
                Muting([(window.tables, window.tiers)]),
            )
