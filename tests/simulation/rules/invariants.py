"""What must hold once the faults have stopped. Each violation starts with the name of its rule."""

from collections import defaultdict

from tablewatch.messages.clicks import Click
from tablewatch.messages.commands import Accept, Close, Report
from tablewatch.messages.findings import ACCESS, FRESHNESS, PIPELINE, REPORTED, Event, Tier
from tablewatch_notifier.state.tables import ALERT_HISTORY, OUTBOX
from tablewatch_notifier.summary import News
from tablewatch_statuslog.tables import ACTIONS, RECENT_INCIDENTS, STATUS_LOG
from tests.simulation.models.destinations import PAGER
from tests.simulation.models.world import DATASETS, REMIND_EVERY, TABLES
from tests.simulation.rules.repeats import repeated_messages, repeated_news
from tests.simulation.rules.witness import FIRST

_LISTED = 20
_OPENINGS = (Event.STALE, Event.FAILING, Event.GONE)


def violations(history):
    """Every broken rule of a history that has settled."""
    log = sorted(history.store.rows(STATUS_LOG), key=lambda row: row.position)
    incidents = {
        row.incident_id: row.incident.finding
        for row in history.store.rows(RECENT_INCIDENTS)
        if not row.ending
    }
    still_open, heard = {}, defaultdict(list)
    for receipt in history.destinations.receipts:
        if history.witness.addressed[receipt.delivery_id] != receipt.destination:
            yield f"audience: {receipt.destination} got a message that was meant for another"
        for member in history.witness.members.get(receipt.delivery_id, ()):
            heard[receipt.destination, member.incident_id].append((receipt, member))
    yield from history.witness.violations
    yield from history.promptness.violations
    yield from _log_alternates(log, still_open, history)
    if {row.incident_id for row in still_open.values()} != incidents.keys():
        yield "log: it disagrees with the list of open incidents"
    yield from _log_is_true(history, log, still_open)
    yield from _announced(history, incidents, heard)
    yield from repeated_messages(history.destinations.receipts)
    # One of the documented exceptions: out of the routes, and failing for a day.
    alerts = history.store.rows(ALERT_HISTORY)
    given_up = {row.destination for row in alerts if row.outcome == "abandoned"}
    heard = {key: told for key, told in heard.items() if key[0] not in given_up}
    yield from repeated_news(heard)
    yield from _clicks(history, history.actions())
    yield from _endings(incidents, heard)
    yield from _in_good_time(history, heard)
    for key in sorted(history.destinations.paging - incidents.keys()):
        if PAGER not in given_up:
            yield f"ending: the pager still has {key} open"
    for delivery in history.store.rows(OUTBOX):
        yield f"outbox: {delivery.form} to {delivery.destination} is left in it"


def _log_alternates(log, still_open, history):
    if [row.position for row in log] != list(range(1, len(log) + 1)):
        yield "log: its positions do not count from 1"
    used, latest = set(), {}
    for row in log:
        key = row.table_name, row.check_name
        if row.happened_at < latest.get(key, row.happened_at):
            yield f"log: {key} goes back in time at {row.position}"
        if not any(start <= row.noticed_at <= end for start, end in history.wrong_times):
            latest[key] = row.happened_at  # The log keeps the dates of a clock that was ahead.
        if opening := still_open.pop(key, None):
            ends = row.event not in (Event.STALE, Event.FAILING, opening.event)
            if not ends or row.incident_id != opening.incident_id:
                yield f"log: {key} has {row.event} after {opening.event} at {row.position}"
        elif row.event in _OPENINGS and row.incident_id not in used:
            still_open[key] = row
            used.add(row.incident_id)
        else:
            yield f"log: {key} has {row.event} with nothing open at {row.position}"


def _log_is_true(history, log, still_open):
    world, logged = history.world, {key: row.event for key, row in still_open.items()}
    allowed = {(d, ACCESS): [Event.FAILING if d in world.unreadable else None] for d in DATASETS}
    for table in TABLES:
        if not world.can_read(table):
            events = [None, Event.STALE, Event.GONE]  # Whatever was last known.
        elif table in world.dropped:
            events = [None, Event.GONE]  # Going ends a stale table's incident, and opens none.
        else:
            events = [Event.STALE if table in world.quiet_since else None]
        allowed[table, FRESHNESS] = events
    accepted = [
        (action.table_name, action.asked_at)
        for action in history.actions()
        if action.applied and action.kind == Accept.kind
    ]
    for subject in history.pipelines.failing(accepted):
        allowed[subject, PIPELINE] = [Event.FAILING]
    done = [
        history.people.sent[row.command_id] for row in history.store.rows(ACTIONS) if row.applied
    ]
    closed = {command.incident_id for command in done if isinstance(command, Close)}
    for command in done:
        if isinstance(command, Report) and command.incident_id not in closed:
            allowed[command.table, f"{REPORTED}:{command.incident_id}"] = [Event.FAILING]
    for key in sorted(allowed.keys() | logged.keys()):
        if logged.get(key) not in allowed.get(key, [None]):
            yield f"truth: the log leaves {key} as {logged.get(key)}, not {allowed.get(key)}"
    for row in log:
        if row.event is Event.STALE and not _was_seen_stale(row, world):
            yield f"truth: {row.table_name} was not stale at {row.noticed_at}"


def _was_seen_stale(row, world):
    """By the scan that logged it. An `accept` reads nothing, and repeats what a scan had stored."""
    seen = [at for table, at in world.seen_stale if table == row.table_name]
    if row.noticed_at in world.scanned_at:
        return row.noticed_at in seen
    return any(row.happened_at <= at for at in seen)


def _announced(history, incidents, heard):
    witness, now = history.witness, history.scheduler.clock()
    for key, finding in sorted(incidents.items()):
        causes = [
            other
            for other, each in incidents.items()
            if (each.table, each.check) == (finding.cause, FRESHNESS)
        ]
        if any(witness.may_be_silenced(incidents[each], now) for each in (key, *causes)):
            continue
        for name in history.world.audience(finding):
            told = [(r, m) for r, m in heard.get((name, key), ()) if m.news is not News.ADVISED]
            what = f"{finding.table} {finding.check} ({key})"
            if name == PAGER:
                if history.destinations.paging.isdisjoint([key, *causes]):
                    yield f"announced: neither {what} nor its cause is open on the pager"
            elif not told:
                yield f"announced: {name} never heard of {what}"
            if not told or causes:  # A cause does the raising and the reminding.
                continue
            if max(member.tier.rank for _, member in told) < finding.tier.rank:
                yield f"announced: {name} never heard that {what} is {finding.tier}"
            nags = finding.tier is Tier.CRITICAL and not witness.is_acknowledged(key, now)
            if nags and name != PAGER and now - told[-1][0].at > REMIND_EVERY:
                yield f"reminded: {name} is no longer reminded of {what}"
    for (name, _), told in heard.items():
        for receipt, member in told:
            # What has a cause, or is in a long list, may be folded into a count.
            is_long = len(history.witness.members[receipt.delivery_id]) > _LISTED
            if not (member.finding.cause or is_long) and _name(member.finding) not in receipt.text:
                yield f"announced: a message to {name} leaves out {member.finding.table}"


def _name(finding):
    return finding.table.split(".", 2)[2] if finding.check == PIPELINE else finding.table


def _clicks(history, actions):
    """A late click changes nothing, and whoever clicked is told."""
    applied = {action.command_id.partition("-")[0] for action in actions if action.applied}
    for key, click in history.people.sent.items():
        if not isinstance(click, Click):
            continue
        if key in applied and history.witness.came_too_late(click):
            yield f"click: {key} was carried out after its incidents had ended"
        if not history.replies[key] and not history.faults.fired["dead letter lost"]:
            yield f"click: {key} was never answered"


def _in_good_time(history, heard):
    """Only a digest, a flap spell, a silence or a cause may outlast the first calm wake-up."""
    deadline = history.caught_up_at
    flapped = {
        (name, member.finding.table)
        for (name, _), told in heard.items()
        for _, member in told
        if member.news is News.FLAPPING
    }
    for (name, key), told in heard.items():
        finding = told[-1][1].finding
        if (name, finding.table) in flapped or any(m.tier is Tier.INFO for _, m in told):
            continue
        # A destination that refused is tried after each scan and hourly, not at each wake-up.
        last_chance = history.resting.get(name, deadline)
        may_wait = finding.cause or history.witness.may_be_silenced(finding, last_chance)
        for receipt, member in told:
            pressing = member.news is News.ENDED or (member.news in FIRST and not may_wait)
            if pressing and receipt.at > deadline:
                yield f"late: {name} heard {member.news} of {key} only at {receipt.at}"


def _endings(incidents, heard):
    for (name, key), told in heard.items():
        news = [member.news for _, member in told]
        if news[0] not in (*FIRST, News.ADVISED):
            yield f"recovery: {name} heard {news[0]} of {key} without its alert"
        if key in incidents and News.ENDED in news:
            yield f"recovery: {name} heard that {key} ended, and it is open"
        if key not in incidents and news[-1] is not News.ENDED:
            yield f"ending: the last that {name} heard of {key} is {news[-1]}"
