"""Checking during a history, so that incidents that end before it does are checked too."""

from contextlib import contextmanager

from tablewatch.messages.events import Transitions, Wake
from tablewatch.messages.findings import Tier
from tablewatch_notifier.delivery.claims import CLAIM
from tablewatch_notifier.state.tables import OUTBOX, SCHEMA, TRACKED
from tablewatch_statuslog.tables import RECENT_INCIDENTS


class Promptness:
    """The notifier's handler. When it ends undisturbed, every plain incident has been announced.

    A plain incident is one that need not wait for a digest, a cause, a silence or a flap spell.
    """

    def __init__(self, notifier, history):
        self._notifier, self._history, self.accepts = notifier, history, notifier.accepts
        self._running = self._started = 0
        self.violations, self.checked = [], set()

    def handle(self, message, budget):
        history = self._history
        began, routes, failing = history.scheduler.clock(), history.world.routes, self._failing()
        with self._counted() as is_alone:
            outputs = self._notifier.handle(message, budget)
            undisturbed = is_alone() and history.scheduler.clock() - began < CLAIM
        if undisturbed and routes is history.world.routes and type(message) in (Transitions, Wake):
            # A clock that is behind, with nothing to show it, keeps a silence for longer.
            shown = min(began, history.scheduler.machine_clock())
            self._check(message, shown, failing | self._failing())
        return outputs

    @contextmanager
    def _counted(self):
        self._running += 1
        self._started += 1
        number = self._started if self._running == 1 else None
        try:
            yield lambda: number == self._started
        finally:
            self._running -= 1

    def _failing(self):
        head = self._history.store.head(SCHEMA, None)
        return set(head.memo.troubles if head else ())

    def _check(self, message, began, failing):
        history, store = self._history, self._history.store
        if any(not scan.given_up for scan in store.head(SCHEMA, None).memo.gatherings):
            return
        tracked = {row.incident_id: row for row in store.rows(TRACKED)}
        still_open = {row.incident_id for row in store.rows(RECENT_INCIDENTS) if not row.ending}
        for incident in getattr(message, "open", ()):
            if incident.id in still_open and incident.id not in tracked:
                self.violations.append(f"prompt: the notifier did not take in {incident.id}")
        excused = failing | {delivery.destination for delivery in store.rows(OUTBOX)}
        told = {
            (receipt.destination, member.incident_id)
            for receipt in history.destinations.receipts
            for member in history.witness.members.get(receipt.delivery_id, ())
        }
        for key, row in tracked.items():
            finding = row.incident.finding
            waits = finding.cause or finding.tier is Tier.INFO or row.flaps >= 2
            if row.ending or waits or history.witness.may_be_silenced(finding, began):
                continue
            for name in sorted({*history.world.audience(finding)} - excused):
                self.checked.add(key)
                if (name, key) not in told:
                    self.violations.append(f"prompt: {name} was not told of {key}")
