"""One history: the real handlers through a bad day or two, then calm, then the rules."""

import logging
import os
import random
import secrets
import traceback
import uuid
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

import tenacity

from tablewatch.clients import clock as bigquery_clock
from tablewatch.messages import events, packing
from tablewatch.messages.clicks import Click
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import Findings, PipelineEvent, Tick, Wake, in_parts
from tablewatch.state import batching
from tablewatch_detector.between_scans import accept_handler
from tablewatch_detector.clock import ClockCheck
from tablewatch_detector.handler import Detector
from tablewatch_detector.scan import slices
from tablewatch_detector.state.tables import ACTIONS as DETECTOR_ACTIONS
from tablewatch_notifier import handler as notifier
from tablewatch_notifier.channels.slack import client
from tablewatch_notifier.state.tables import ACTIONS as NOTIFIER_ACTIONS
from tablewatch_notifier.state.tables import ALERT_HISTORY
from tablewatch_notifier.state.tables import SCHEMA as NOTIFIER_SCHEMA
from tablewatch_statuslog import check_states
from tablewatch_statuslog.handler import Statuslog
from tablewatch_statuslog.tables import ACTIONS as STATUSLOG_ACTIONS
from tablewatch_statuslog.tables import RECENT_INCIDENTS
from tests.simulation.models.broker import Broker
from tests.simulation.models.destinations import Destinations
from tests.simulation.models.faults import Faults
from tests.simulation.models.people import People
from tests.simulation.models.pipelines import JOBS, Pipelines
from tests.simulation.models.scheduler import Scheduler
from tests.simulation.models.stores import MemoryStore, ShakyStore
from tests.simulation.models.world import World
from tests.simulation.rules.invariants import violations
from tests.simulation.rules.promptness import Promptness
from tests.simulation.rules.witness import Witness

MINUTE, HOUR = 60, 3600
_SCANS = (2, 2, 3, 3, 3, 4, 4, 9)  # Mostly short, to be quick; a flap spell needs a long one.
_GAPS = (3, 12 * MINUTE, 12 * MINUTE, 20 * MINUTE, 70 * MINUTE, 3 * HOUR, 7 * HOUR)


@dataclass(frozen=True)
class Result:
    """What went wrong, which faults struck, what was exercised, and all that arrived."""

    seed: int
    violations: list[str]
    faults: Counter
    covered: Counter
    receipts: list


def play(seed, severity=1.0):
    """The same seed gives the same history, to the last id."""
    history = History(seed, severity)
    with history.pinned():
        try:
            history.bad_days()
            history.settle()
        except Exception:
            broken = [f"error: {traceback.format_exc()}"]
        else:
            broken = [*history.errors.lines, *violations(history)]
    receipts, witness = history.destinations.receipts, history.witness
    members = (member for r in receipts for member in witness.members.get(r.delivery_id, ()))
    covered = Counter(f"told: {member.news}" for member in members)
    obeyed = {action.command_id: action.kind for action in history.actions() if action.applied}
    clicks = [each for each in history.people.sent.values() if isinstance(each, Click)]
    covered.update(f"click: {'late' if witness.came_too_late(c) else c.choice}" for c in clicks)
    covered.update(f"event: {kind}" for _, kind in history.pipelines.latest)
    ended = {row.incident_id for row in history.store.rows(RECENT_INCIDENTS) if row.ending}
    covered["incident checked that later ended"] = len(history.promptness.checked & ended)
    alerts = history.store.rows(ALERT_HISTORY)
    covered["destination given up on"] = sum(row.outcome == "abandoned" for row in alerts)
    covered["told over 15 destinations"] = int(len({r.destination for r in receipts}) > 15)
    covered.update(f"command: {kind}" for kind in obeyed.values())
    return Result(seed, broken, +history.faults.fired, covered, receipts)


class History:
    """The three stages, wired to a world in which one random generator decides everything."""

    def __init__(self, seed, severity, faults=Faults, store=ShakyStore, broker=Broker):
        self.rng = rng = random.Random(seed)
        self.scheduler = scheduler = Scheduler()
        self.faults = faults = faults(rng, scheduler, severity)
        self.store = MemoryStore(as_text=seed % 10 == 0)
        self.world = world = World(faults, scheduler, rng)
        self.destinations = Destinations(faults, scheduler, rng)
        self.people = People(world, self.store, scheduler.clock, rng)
        self.witness = Witness(self.store, self.people.sent, world)
        self.pipelines = Pipelines(scheduler.clock)
        self.replies = defaultdict(list)
        """What each click was answered with."""
        self.wrong_times = []
        """The spans that a clock that was ahead has shown."""
        self.errors = _Errors()
        self.caught_up_at = None
        """By then, all that does not wait on purpose must have been told."""
        self.resting = {}
        """The destinations that are then still in their hour's rest, and when scans had ended."""
        store = store(self.store, faults, scheduler, rng, self.witness)
        times = scheduler.machine_clock, scheduler.sleep
        with patch.object(batching, "threading", scheduler.threading()):
            for_events, for_ticks = (Detector(world, store, world, *times) for _ in range(2))
        for_ticks._ticks._scanner.clock_check = ClockCheck(lambda config: None)
        self.promptness = Promptness(
            notifier.Notifier(world, store, *times, self.destinations.open, scheduler.spread), self
        )
        stages = (
            SimpleNamespace(accepts=(PipelineEvent,), handle=for_events.handle),
            _WithLineage(for_ticks, world),
            Statuslog(store, *times),
            self.promptness,
        )
        self.broker = broker(stages, faults, scheduler, rng)

    def actions(self):
        """The recorded outcomes of all commands."""
        tables = (DETECTOR_ACTIONS, STATUSLOG_ACTIONS, NOTIFIER_ACTIONS)
        return [action for table in tables for action in self.store.rows(table)]

    def pinned(self, small_parts=True):
        """While this is entered, ids come from the seed, and five tables make parts and slices."""
        rng, stack = self.rng, ExitStack()

        for target, name, value in (
            (secrets, "token_hex", lambda size: rng.randbytes(size).hex()),
            (uuid, "uuid4", lambda: uuid.UUID(int=rng.getrandbits(128))),
            (tenacity.wait, "random", rng),
            (events, "PART_BYTES", rng.choice((800, 10**6, 10**6)) if small_parts else 10**6),
            (
                check_states,
                "PART_BYTES",
                rng.choice((1500, 10**6, 10**6)) if small_parts else 10**6,
            ),
            (packing, "_MAX_RATIO", 1),
            (slices, "_PROJECT_WEIGHT", 0),
            (batching, "threading", self.scheduler.threading()),
            (bigquery_clock, "query", lambda *_: [{"now": self.scheduler.clock()}]),
            (notifier, "reply", self._reply),
            (accept_handler, "reply", self._reply),
            (client, "web_client", self.destinations.web_client),
            (logging.root, "handlers", [self.errors]),
            (os, "environ", {"SLACK_BOT_TOKEN": self.destinations.slack.token}),
        ):
            stack.enter_context(patch.object(target, name, value))
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        return stack

    def bad_days(self):
        rng, publish, after = self.rng, self.broker.publish, self.scheduler.after
        has_pipelines = rng.random() < 0.35
        for _ in range(rng.choice(_SCANS)):
            gap = rng.choice(_GAPS)
            publish(Tick())
            if rng.random() < 0.45:
                after(rng.choice((5, gap)) * rng.random(), lambda: publish(self.people.command()))
            if rng.random() < 0.3:
                after(rng.choice((40, gap)) * rng.random(), self._click)
            for _ in range(rng.choice((0, 1, 2, 4)) * has_pipelines):
                after(min(gap, rng.choice((2, 2, 30, gap))) * rng.random(), self._event)
            if rng.random() < 0.6:
                after(min(gap, rng.choice((10, 200, 400, gap))) * rng.random(), self._wake)
            if rng.random() < 0.2:
                self.broker.replay()
            if self.faults.strikes("outage"):
                self.destinations.break_one()
            after(min(gap, MINUTE) * rng.random(), self.world.change)
            self.scheduler.run(gap)
            if self.faults.strikes("clock ahead"):
                self._scan_with_wrong_clock(timedelta(hours=rng.choice((3, 4 * 24, 30 * 24))))
            elif self.faults.strikes("clock behind"):
                self._scan_with_wrong_clock(-timedelta(hours=rng.choice((3, 30 * 24))))

    def settle(self):
        """The faults stop. Going and blindness take two scans; spells and digests take time."""
        self.faults.on = False
        self.scheduler.run()
        scans = 2 if self.world.dropped or self.world.unreadable else 1
        while scans:
            self._then(15 * MINUTE, Tick())
            accepted = len(self.store.rows(DETECTOR_ACTIONS))
            self.broker.replay()  # After the truth, so that what is stale gets its chance.
            self.scheduler.run()
            # What a replayed `accept` ends stays ended until the next scan.
            scans = max(scans - 1, len(self.store.rows(DETECTOR_ACTIONS)) > accepted)
        scanned_at = self.scheduler.clock()
        self._then(15 * MINUTE, Wake())
        self.caught_up_at = now = self.scheduler.clock()
        troubles = self.store.head(NOTIFIER_SCHEMA, None).memo.troubles
        self.resting = {name: scanned_at for name, t in troubles.items() if t.retry_at > now}
        self._then(49 * HOUR, Wake())
        self._then(25 * HOUR, Wake())

    def _scan_with_wrong_clock(self, error):
        """As one `run` on such a machine: by itself, and with no other fault."""
        scheduler = self.scheduler
        scheduler.run()
        self.faults.on, scheduler.clock_error = False, error
        began = scheduler.machine_clock()
        self.witness.clock_shows(began + timedelta(hours=1))
        self._then(0, Tick())
        if error > timedelta():
            self.wrong_times.append((began, scheduler.machine_clock()))
        self.faults.on, scheduler.clock_error = True, timedelta()

    def _event(self):
        kind = self.rng.choice(("START", "COMPLETE", "COMPLETE", "FAIL", "FAIL"))
        self.broker.publish(self.pipelines.event(self.rng.choice((JOBS[0], *JOBS)), kind))

    def _click(self):
        if click := self.people.click(self.destinations.posted, self.destinations.slack):
            self.broker.publish(click)
            if self.faults.strikes("click doubled"):
                self.broker.publish(self.people.again(click))

    def _reply(self, url, text):
        self.replies[url].append(text)

    def _wake(self):
        self.broker.publish(Wake())

    def _then(self, seconds, message):
        self.scheduler.run(seconds)
        self.broker.publish(message)
        self.scheduler.run()


class _WithLineage:
    accepts = Detector.accepts

    def __init__(self, detector, world):
        self._detector, self._world = detector, world

    def handle(self, message, budget):
        parts = self._detector.handle(message, budget)
        if isinstance(message, Accept):
            return [self._as_last_explained(part) for part in parts]
        if not (parts and isinstance(parts[0], Findings)):
            return parts
        findings = [finding for part in parts for finding in part.findings]
        return in_parts(parts[0].scan, self._world.explained(findings))

    def _as_last_explained(self, part):
        if not isinstance(part, Findings):
            return part
        return replace(part, findings=tuple(map(self._world.as_last_explained, part.findings)))


class _Errors(logging.Handler):
    """The notifier survives a bug in a channel, and only its log tells of it."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.lines = []

    def emit(self, record):
        if getattr(record, "event", None) != "undelivered":  # The alarm for a long outage.
            self.lines.append(f"error: {self.format(record)}")
