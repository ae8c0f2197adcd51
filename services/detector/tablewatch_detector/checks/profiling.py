"""Bringing each table's profile up to date with what a scan saw."""

import hashlib
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from tablewatch.config import Policy, Rulebook
from tablewatch.config.keys.freshness import AnyIn, NewestRow, Within
from tablewatch.config.policy import TIER_LABEL
from tablewatch.copying import replace
from tablewatch.messages.findings import Status
from tablewatch_detector.checks.freshness.deadlines import METHOD_VERSION, deadline
from tablewatch_detector.checks.freshness.jobs import (
    empty_runs,
    has_failed,
    is_written_by_hand,
    last_load,
    with_jobs,
)
from tablewatch_detector.checks.freshness.learning import (
    first_history,
    knows_more,
    with_earlier,
    with_empty_runs,
    with_write,
)
from tablewatch_detector.checks.freshness.missing_shards import with_missing_shards
from tablewatch_detector.checks.freshness.rhythm import learn
from tablewatch_detector.checks.freshness.writes import LONGEST_LAG, absorb, time_problem
from tablewatch_detector.checks.renames import find_renames
from tablewatch_detector.checks.watched import (
    WatchedTable,
    is_asked_for,
    is_dormant,
    is_judged,
    reports_deletion,
)
from tablewatch_detector.naming import is_replaced, named_exactly
from tablewatch_detector.observations import Observations, TableObservation
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.state.profile import Exemption, Profile
from tablewatch_detector.unexpected import unexpected

GONE_FOR = timedelta(days=7)
_ACCEPTED_FOR = timedelta(days=1)
_LISTED = (
    *("kind", "labels", "expiring", "shard", "unread_after"),
    *("missing_since", "gone_at", "renamed_to"),
)
_listed_of = attrgetter(*_LISTED)


class Profiler:
    """Updates each table's profile from one scan's observations. It makes no calls."""

    def __init__(self, rulebook: Rulebook, state: DetectorState, now: datetime) -> None:
        self._rulebook = rulebook
        self._state = state
        self._now = now
        self._digests: dict[int, str] = {}

    def all(self, observations: Observations) -> list[WatchedTable]:
        """Every table that is watched now: those seen, and the known ones that were not."""
        renames = find_renames(self._state.profiles, observations)
        # A table that takes the place of another goes on with the history of the name.
        carried = {
            new: replace(self._state.profiles[old], table_name=str(new))
            for old, new in renames.items()
            if new not in self._state.profiles
        }
        tables = [self.seen(each, carried.get(each.name)) for each in observations.tables.values()]
        named = named_exactly(self._rulebook.config)
        for name, profile in self._state.profiles.items():
            if name in observations.tables or is_replaced(
                name, profile.shard, observations.tables, named
            ):
                continue
            if not self._rulebook.reaches(*name[:2], profile.shard or name.table):
                continue
            policy = self._rulebook.policy(name, profile.labels)
            if place := observations.hidden_by(name):
                problem = f"{place} cannot be read: {observations.unreadable[place]}"
                tables.append(
                    WatchedTable(name, policy, profile, self._unread(profile), None, problem)
                )
            elif missing := self._missing(profile):
                if name in renames:
                    missing = replace(missing, renamed_to=str(renames[name]))
                tables.append(WatchedTable(name, policy, profile, missing, None))
        return tables

    def seen(self, observation: TableObservation, carried: Profile | None = None) -> WatchedTable:
        """Update a table that the scan found. `carried` is its profile under an earlier name."""
        name = observation.name
        policy = self._rulebook.policy(name, observation.labels)
        before = carried or self._state.profiles.get(name)
        old = before or Profile(table_name=str(name), first_seen=self._now)
        try:
            profile, problem = self._updated(old, observation, policy)
        except Exception as error:
            profile, problem = self._unread(old), unexpected(error, name)
        return WatchedTable(name, policy, before, profile, observation, problem)

    def _updated(
        self, old: Profile, observation: TableObservation, policy: Policy
    ) -> tuple[Profile, str | None]:
        """The new profile, and why the table's freshness cannot be checked, if it cannot."""
        profile, problem, now = old, None, self._now
        if observation.kind.is_written:
            absorbed = absorb(old, observation, now)
            profile = self._with_runs(old, with_jobs(old, absorbed, observation), observation)
            if earlier := observation.earlier_job_writes:
                profile = replace(profile, history=with_earlier(profile.history, earlier))
            problem = observation.problem or _time_problem(observation, absorbed is not old, now)
        profile = _as_listed(
            profile, observation, self._unread(old).unread_after if problem else None
        )
        rule = policy.settings.freshness
        if isinstance(rule, NewestRow):
            profile, problem = _with_row(profile, observation, rule), observation.column_problem
        if observation.shard:
            config = self._rulebook.config
            profile = with_missing_shards(old, profile, observation, policy.settings, config, now)
        if (old.retired_at or old.silence_accepted_at) and _has_new_data(old, profile, policy):
            profile = replace(
                profile, retired_at=None, silence_accepted_at=None, dormant_since=None
            )
        profile = self._with_deadline(old, profile, policy)
        if (exemption := _exemption(profile, observation, policy)) is not profile.exemption:
            profile = replace(profile, exemption=exemption)
        if problem is None:
            status = self._status(profile, observation, policy)
            if status is Status.STALE and self._may_be_lag(old, profile, observation):
                problem = "it looks stale by a source that lags, and no other source answered"
            elif status is not profile.status:
                profile = replace(profile, status=status)
        if profile is not old and profile == old:
            profile = old  # Most tables are unchanged, so one copy of their profile is kept.
        return profile, problem

    def is_surely_on_time(self, observation: TableObservation) -> bool:
        """Whether the table's deadline is known without learning, and is yet to come."""
        known, reading = self._state.profiles.get(observation.name), observation.reading
        policy = self._rulebook.policy(observation.name, observation.labels)
        if known is None:
            limit, at = policy.settings.freshness, reading and reading.exact and reading.at
            return bool(
                at and isinstance(limit, Within) and timedelta(0) <= self._now - at < limit.within
            )
        on_time = known.stale_at is not None and known.stale_at >= self._now
        return on_time and known.terms == self._settings_digest(policy)

    def _with_runs(self, old: Profile, new: Profile, observation: TableObservation) -> Profile:
        """The profile with its history extended. A run that changed no rows counts as a write."""
        if not (empty := observation.jobs and empty_runs(new.jobs, observation)):
            return self._learned(old, new, observation)
        runs = sorted({*observation.job_writes, *empty})
        new = self._learned(old, new, replace(observation, job_writes=runs))
        return replace(new, history=with_empty_runs(new.history, empty))

    def _learned(self, old: Profile, new: Profile, observation: TableObservation) -> Profile:
        if new.last_write is None:
            return new
        if old.last_write is None or knows_more(observation, old.history):
            history = first_history(observation, new.last_write)
            if old.last_write is None or len(history.writes) > len(old.history.writes):
                written = new.last_write != old.last_write
                dormant_since = None if written else old.dormant_since
                history = replace(history, accepted=old.history.accepted)
                return replace(new, history=history, dormant_since=dormant_since)
        if new.last_write == old.last_write:
            return new
        if old.dormant_since and not old.retired_at and old.usual_seconds is None:
            # The dormant period is the only known gap, and must not be learned.
            return replace(new, history=learn([new.last_write]), dormant_since=None)
        last_read = old.unread_after or self._state.memo.observed_at
        history = with_write(old.history, observation, new.last_write, last_read)
        return replace(new, history=history, dormant_since=None)

    def _with_deadline(self, old: Profile, profile: Profile, policy: Policy) -> Profile:
        """Learning is the slowest step of a scan, so a deadline is kept until its inputs change."""
        terms = self._settings_digest(policy)
        inputs = (terms, profile.last_write, profile.newest_row, profile.history)
        if inputs == (old.terms, old.last_write, old.newest_row, old.history):
            return profile
        by_column = isinstance(policy.settings.freshness, NewestRow)
        last = profile.newest_row if by_column else last_load(profile, policy.settings)
        config, last = self._rulebook.config, profile.silence_accepted_at or last
        due = deadline(profile.history, last, policy.settings, config) if last else None
        interval = due.interval if due else None
        dormant_since = profile.dormant_since
        if old.last_write is None and profile.last_write:
            dormant = is_dormant(
                self._now - (last_load(profile, policy.settings) or self._now), interval
            )
            dormant_since = self._now if dormant else None
        return replace(
            profile,
            terms=terms,
            stale_at=due.stale_at if due else None,
            due_at=due.due_at if due else None,
            expected=due.expected if due else None,
            usual_seconds=int(interval.total_seconds()) if interval else None,
            dormant_since=dormant_since,
        )

    def _settings_digest(self, policy: Policy) -> str:
        if id(policy) not in self._digests:  # The rulebook keeps each policy alive.
            config, settings = self._rulebook.config, policy.settings
            holidays = (config.holidays, settings.holidays)
            text = repr(
                (
                    METHOD_VERSION,
                    settings.freshness,
                    settings.sensitivity,
                    config.timezone,
                    holidays,
                )
            )
            self._digests[id(policy)] = hashlib.sha256(text.encode()).hexdigest()[:12]
        return self._digests[id(policy)]

    def _status(
        self, profile: Profile, observation: TableObservation, policy: Policy
    ) -> Status | None:
        rule = policy.settings.freshness
        late = profile.stale_at is None or self._now > profile.stale_at
        if not is_judged(profile, policy):
            return None
        if profile.retired_at or (profile.dormant_since and not is_asked_for(policy)):
            return Status.DORMANT
        if profile.exemption:
            return Status.OK
        late = late or has_failed(profile, policy.settings, observation, self._now)
        # A loader's tables are judged together, except those with a schedule.
        by_loader = isinstance(rule, AnyIn) and profile.due_at is None
        return Status.STALE if late and not by_loader else Status.OK

    def _may_be_lag(self, old: Profile, profile: Profile, observation: TableObservation) -> bool:
        recent = profile.stale_at is not None and self._now - profile.stale_at < LONGEST_LAG
        return observation.unconfirmed and recent and old.status is not Status.STALE

    def _unread(self, profile: Profile) -> Profile:
        last_read = profile.unread_after or self._state.memo.observed_at or self._now
        return replace(profile, unread_after=last_read)

    def _missing(self, profile: Profile) -> Profile | None:
        """The profile of a table that is not there, or None once it can be forgotten."""
        if profile.missing_since is None:
            return replace(profile, missing_since=self._now)
        if not reports_deletion(profile):
            return None
        if profile.gone_at is None:
            return replace(profile, gone_at=self._now, status=Status.GONE)
        if profile.status is Status.OK and self._now > profile.gone_at + GONE_FOR + _ACCEPTED_FOR:
            return None
        # It is reported as accepted before it is forgotten, so that its incident ends.
        accepted = profile.status is Status.OK or self._now > profile.gone_at + GONE_FOR
        return replace(profile, status=Status.OK if accepted else Status.GONE)


def _exemption(profile: Profile, observation: TableObservation, policy: Policy) -> Exemption | None:
    limited = "freshness" in policy.origins and policy.settings.freshness != "off"
    if policy.named or limited or TIER_LABEL in profile.labels:
        return None
    if observation.is_copy:
        return Exemption.COPY
    return Exemption.BY_HAND if is_written_by_hand(profile) else None


def _has_new_data(old: Profile, profile: Profile, policy: Policy) -> bool:
    if isinstance(policy.settings.freshness, NewestRow):
        return profile.newest_row != old.newest_row
    return last_load(profile, policy.settings) != last_load(old, policy.settings)


def _as_listed(
    profile: Profile, observation: TableObservation, unread_after: datetime | None
) -> Profile:
    """The profile of a table that is there. If nothing differs, no copy is made."""
    shard = profile.shard or observation.shard
    listed = (observation.kind, observation.labels, observation.expiring, shard, unread_after)
    if _listed_of(profile) == (facts := (*listed, None, None, None)):
        return profile
    changes: dict[str, Any] = dict(zip(_LISTED, facts, strict=True))
    return replace(profile, **changes)


def _time_problem(observation: TableObservation, changed: bool, now: datetime) -> str | None:
    problems = []
    for reading in filter(None, (observation.reading, observation.second_reading)):
        if not (problem := time_problem(reading, now)):
            return None
        problems.append(problem)
    return None if changed else next(iter(problems), "no source gives a modification time for it")


def _with_row(profile: Profile, observation: TableObservation, rule: NewestRow) -> Profile:
    known = profile.newest_row if profile.time_column == rule.column else None
    newest = max(filter(None, (known, observation.newest_row)), default=None)
    return replace(profile, time_column=rule.column, newest_row=newest)
