"""`tablewatch accept`: a person says that a table's open problems are the new normal."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from tablewatch.config import Config
from tablewatch.messages.commands import ACCEPTABLE_CHECKS, Accept
from tablewatch.names import Pattern, TableName, split_name
from tablewatch.state import Change
from tablewatch.state.actions import Effect
from tablewatch.text import cut, listed
from tablewatch.times import describe_time
from tablewatch_detector.checks.freshness.accepting import accept as accept_silence
from tablewatch_detector.checks.registry import ACCEPTANCES
from tablewatch_detector.state.detector import PROFILES, DetectorHead, DetectorState, by_name
from tablewatch_detector.state.profile import PlannedChange, Profile

_PLANNED = {check: f"changes of {check}" for check in ACCEPTABLE_CHECKS} | {
    "freshness": "deletions"
}
_LATEST = datetime.fromisoformat("9000-01-01T00:00Z")


def accept_each(command: Accept, state: DetectorState, now: datetime) -> Effect[DetectorHead]:
    """The command's effect on all of its tables. It is refused if none has an open problem."""
    profiles, done, refused = dict(state.profiles), dict[str, str](), dict[str, str]()
    by, why = cut(command.by, 200), cut(command.reason, 500)
    for table, checks in ((command.table, command.checks), *command.also):
        parts = tuple(split_name(table))
        names = [TableName(*parts)] if len(parts) == 3 else [n for n in profiles if n[:2] == parts]
        own = replace(state, profiles={name: profiles[name] for name in names if name in profiles})
        effect = accept(replace(command, table=table, checks=checks), own, now)
        (done if effect.memo else refused)[table] = effect.outcome
        for change in effect.changes:
            profiles |= by_name(
                replace(each, accepted_by=by, accepted_because=why) for each in change.put
            )
    if command.also:
        accepted = [f"accepted the new normal for {_first_few(done)}"] if done else []
        outcome = "; ".join(accepted + [f"{table}: {text}" for table, text in refused.items()][:3])
        outcome += f"; and {len(refused) - 3:,} more had nothing to accept" * (len(refused) > 3)
    else:
        outcome = (done | refused)[command.table]
    if not done:
        return Effect(outcome)
    incidents = [(command.incident_id, table) for table in done]
    return replace(_changed(outcome, state, profiles), incidents=incidents)


def accept_ahead(
    command: Accept, until: datetime, state: DetectorState, config: Config, now: datetime
) -> Effect[DetectorHead]:
    """Record a planned change on the tables that match, replacing any earlier one."""
    end = describe_time(until, config.timezone)
    if others := [check for check in command.checks if check not in ACCEPTABLE_CHECKS]:
        allowed = ", ".join(ACCEPTABLE_CHECKS)
        return Effect(f"{cut(others[0], 80)} cannot be accepted ahead, only {allowed}")
    try:
        patterns = [Pattern.parse(text) for text in (command.table, *dict(command.also))]
    except ValueError as error:
        return Effect(str(error))
    plan = PlannedChange(until, command.checks, cut(command.by, 200), cut(command.reason, 500))
    marked = {
        name: replace(profile, planned=plan, accepted_at=now, accepted_by=None)
        for name, profile in state.profiles.items()
        if any(pattern.covers(*name) for pattern in patterns)
    }
    if not marked:
        return Effect("no scan has seen a table that matches")
    what = " and ".join(_PLANNED[check] for check in command.checks) or "changes"
    outcome = f"until {end}, {what} are accepted for {_first_few(map(str, marked))}"
    return _changed(outcome, state, {**state.profiles, **marked})


def _changed(
    outcome: str, state: DetectorState, profiles: Mapping[TableName, Profile]
) -> Effect[DetectorHead]:
    memo = replace(state.memo, acceptances=state.memo.acceptances + 1)
    return Effect(outcome, memo, [Change.between(PROFILES, state.profiles, profiles)])


def _first_few(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return listed(ordered[:5], len(ordered))


def accept(command: Accept, state: DetectorState, now: datetime) -> Effect[DetectorHead]:
    """What the command does to the state of its table, or why it does nothing."""
    if others := [check for check in command.checks if check not in ACCEPTANCES]:
        return Effect(
            f"{cut(others[0], 80)} cannot be accepted: only a change of volume, schema or values, "
            "or a table that is stale or gone; change or remove the check, or silence the table"
        )
    parts = split_name(command.table)
    if len(parts) == 2 and state.profiles:
        return _accept_loader(command, state, now)
    before = state.profiles.get(TableName(*parts)) if len(parts) == 3 else None
    if before is None:
        return Effect(f"nothing to accept: no scan has seen {command.table}")
    steps = [ACCEPTANCES[check] for check in command.checks or ACCEPTANCES]
    profile, accepted = before, []
    for step in (step for step in steps if step.applies(state, before, command)):
        if (after := step.apply(profile, command)) != profile:
            accepted += [] if after.retired_at != profile.retired_at else [step.what(profile)]
            profile = after
    later = replace(command, at=_LATEST)
    newer = [
        step.what(profile)
        for step in steps
        if step.applies(state, profile, later) and step.apply(profile, later) != profile
    ]
    left = f"{' and '.join(newer)} changed after this was asked, so look again" if newer else ""
    if profile == before:
        return Effect(f"nothing to accept: {left or _why_not(command)}")
    done = [
        accepted and f"accepted {' and '.join(accepted)} as the new normal",
        profile.retired_at != before.retired_at and "retired until its next write",
        left,
    ]
    return Effect(
        "; ".join(each for each in done if each),
        replace(state.memo, acceptances=state.memo.acceptances + 1),
        [Change(PROFILES, [replace(profile, accepted_at=now)])],
    )


def _accept_loader(command: Accept, state: DetectorState, now: datetime) -> Effect[DetectorHead]:
    """Accept the silence of a whole dataset, which under `any_in` is one incident."""
    if command.retire:
        return Effect(
            "a loader cannot be retired: `ignore` its dataset, or change its `any_in` rule"
        )
    last = max((p.last_write for p in state.profiles.values() if p.last_write), default=command.at)
    if last > command.at:
        return Effect("nothing to accept: it has been written since this was asked")
    # A table that had missed its schedule while others were still written has its own incident.
    profiles = [
        replace(
            accept_silence(each, command) if each.due_at and each.due_at > last else each,
            loader_accepted_at=command.at,
            accepted_at=now,
        )
        for each in state.profiles.values()
    ]
    return Effect(
        "accepted the loader's silence; its limit starts again from now",
        replace(state.memo, acceptances=state.memo.acceptances + 1),
        [Change(PROFILES, profiles)],
    )


def _why_not(command: Accept) -> str:
    if command.checks:
        return f"the table has no open {' or '.join(command.checks)} problem"
    return "the table's volume and schema are as expected, and it is neither stale nor gone"
