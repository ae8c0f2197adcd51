"""How often the notifier reads and commits its state."""

from dataclasses import replace
from unittest.mock import patch

from tablewatch.state.store import LostRace
from tablewatch_notifier.handler import Notifier
from tablewatch_notifier.state.tables import ALERT_HISTORY, OUTBOX, TRACKED
from tests.support.stages import found, fresh, stale


def another_instance(stages):
    return Notifier(stages.source, stages.store, stages.clock)


def test_news_between_scans_is_stored_and_claimed_in_one_commit(stages):
    (part,) = stages.findings(found("nightly", "FAILING", check="pipeline"))
    news = stages.record([replace(part, scan=replace(part.scan, whole=False))])

    with patch.object(stages.store, "commit", wraps=stages.store.commit) as commit:
        (alert,) = stages.notify(news)

    claimed, recorded = ({c.table: c for c in call.args[3]} for call in commit.call_args_list)
    (row,), (delivery,) = claimed[TRACKED].put, claimed[OUTBOX].put
    assert [claim.delivery_id for claim in row.claims] == [delivery.delivery_id]
    assert [sent.outcome for sent in recorded[ALERT_HISTORY].put] == ["sent"]
    assert "nightly failed" in alert.text


def test_rows_are_read_only_after_another_instance_has_committed(stages):
    def reads(messages):
        with patch.object(stages.store, "read", wraps=stages.store.read) as read:
            return len(stages.notify(messages)), read.call_count

    first = stages.notifier
    assert reads(stages.record(stages.findings(stale("a")))) == (1, 1)
    assert reads(stages.record(stages.findings(stale("a"), stale("b")))) == (1, 0)
    recovered = fresh("a", stages.now)
    stages.notifier = another_instance(stages)
    assert len(stages.scan(recovered, stale("b"))) == 1
    stages.notifier = first
    assert reads(stages.record(stages.findings(recovered, stale("b")))) == (0, 1)


def test_a_commit_that_lost_a_race_is_not_remembered(stages):
    news, commit = stages.record(stages.findings(stale("a"))), stages.store.commit

    def lose_once(schema, version, memo, changes, budget):
        stages.store.commit = commit
        commit(schema, version, memo, [], budget)  # The rival's has the same head and no rows.
        raise LostRace("another commit came first")

    stages.store.commit = lose_once
    assert stages.notify(news) == []
    assert len(stages.scan(stale("a"))) == len(stages.rows(TRACKED)) == 1
