"""`accept` for many tables and ahead of a change, and renamed tables."""

import pytest

from tablewatch.clients.bigquery import connect

CONFIG = """
watch: [acme]
rules: [{match: acme.*.*, tier: critical, freshness: 2d}]
routes: [{slack: "#alerts"}]
"""
OLD = [f"acme.legacy.table_{n}" for n in range(6)]


class Estate:
    def __init__(self, rig):
        self.rig, self.pipeline = rig, rig.pipeline()
        self.client = connect("acme")

    def sql(self, *statements):
        for statement in statements:
            self.client.query(statement).result()

    def drop(self, *tables):
        for table in tables:
            self.client.delete_table(table)

    def scans(self, count=1, every="1h"):
        for _ in range(count):
            self.rig.clock.advance(every)
            self.pipeline.tick()

    def open(self):
        return sorted(row["table"] for row in self.rig.rows("incident", "list"))


@pytest.fixture
def estate(rig):
    rig.config.write_text(CONFIG)
    for table in (*OLD, "acme.sales.orders", "acme.sales.refunds"):
        rig.clock.advance("1s")
        rig.write(table, rows=100, schema="id INT64, total INT64")
    made = Estate(rig)
    made.scans()
    return made


@pytest.mark.parametrize("typed", ["acme.legacy.*", "acme.legacy", "legacy"])
def test_a_pattern_ends_its_incidents_in_one_message_and_no_others(rig, estate, typed):
    estate.drop(*OLD, "acme.sales.orders")
    estate.scans(2)
    before = len(rig.slack.messages)
    result = rig.cli("accept", typed, "--by", "sam", "--reason", "moved")
    assert (result.exit_code, estate.open()) == (0, ["acme.sales.orders"]), result.output
    [reply] = rig.slack.messages[before:]
    assert "sam" in reply.plain_text


def test_a_silenced_migration_raises_nothing_once_its_tables_are_accepted(rig, estate):
    rig.cli("silence", "acme.*", "--for", "4h", "--reason", "migration")
    estate.drop(*OLD[:2])
    estate.scans(2)
    assert rig.cli("accept", "table_0", OLD[1], "orders").exit_code == 0
    estate.scans(3)
    assert (rig.slack.messages, estate.open()) == ([], [])


def test_changes_that_were_accepted_ahead_raise_nothing_even_if_seen_later(rig, estate):
    result = rig.cli("accept", "acme.legacy.*", "orders", "--for", "30m")
    assert "changes are accepted for acme.legacy.table_0" in result.stdout
    estate.drop(*OLD[:4])
    estate.sql(
        f"ALTER TABLE {OLD[4]} RENAME TO kept",
        "ALTER TABLE acme.sales.orders DROP COLUMN total",
    )
    estate.scans(4)
    assert (rig.slack.messages, rig.rows("history")) == ([], [])

    estate.drop(OLD[5])
    estate.scans(2)
    assert estate.open() == [OLD[5]]


def test_a_plan_covers_neither_other_checks_nor_other_tables_nor_a_missed_load(rig, estate):
    rig.cli("accept", "acme.legacy.*", "--for", "7d")
    rig.cli("accept", "orders", "--check", "schema", "--for", "7d")
    estate.drop("acme.sales.orders", "acme.sales.refunds")
    estate.scans(2, every="2d")
    assert estate.open() == [*OLD, "acme.sales.orders", "acme.sales.refunds"]


def test_a_plan_also_accepts_what_has_changed_already(rig, estate):
    estate.drop(OLD[0])
    estate.scans(2)
    assert rig.cli("accept", "acme.legacy.*", "--for", "1h").exit_code == 0
    assert estate.open() == []


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["acme.legacy.*"], "add --for"),
        (["acme.legasy.*", "--for", "1h"], "matches nothing"),
        (["orders", "refnuds"], "refunds"),
        (["orders", "--for", "1h", "--check", "unique_key"], "cannot be accepted ahead"),
    ],
)
def test_what_would_accept_nothing_is_refused(rig, estate, words, says):
    result = rig.cli("accept", *words)
    assert (result.exit_code, says in result.stderr) == (2, True), result.output


def test_a_renamed_table_is_reported_as_renamed_and_keeps_its_history(rig, estate):
    estate.scans(every="1d")
    estate.sql(
        "ALTER TABLE acme.sales.orders RENAME TO purchases",
        "ALTER TABLE acme.sales.purchases DROP COLUMN total",
    )
    estate.drop("acme.sales.refunds")
    rig.write("acme.sales.unrelated", rows=100, schema="id INT64, total INT64")
    estate.scans(2)
    reasons = {row["table"]: row["reason"] for row in rig.rows("incident", "list")}
    assert reasons["acme.sales.orders"].startswith("renamed to acme.sales.purchases")
    assert reasons["acme.sales.refunds"].startswith("no longer exists")
    assert "total" in reasons["acme.sales.purchases"]  # Known only under its old name.
    assert any("was renamed to purchases" in each.plain_text for each in rig.slack.messages)


def test_the_incidents_of_a_renamed_table_end_as_renamed(rig, estate):
    estate.sql("ALTER TABLE acme.sales.orders DROP COLUMN total")
    estate.scans(every="3d")
    estate.sql("ALTER TABLE acme.sales.orders RENAME TO purchases")
    estate.scans(2)
    said = "\n".join(each.plain_text for each in rig.slack.messages)
    assert "orders was renamed to purchases" in said
    assert "deleted" not in said
    assert estate.open().count("acme.sales.purchases") == 2


def test_an_old_change_is_not_given_as_the_cause_of_a_missed_load(rig, estate):
    rig.write("acme.sales.orders", rows=0)
    estate.scans(2)
    estate.scans(every="3d")
    [alert] = [each for each in rig.slack.messages if "stopped loading" in each.text]
    assert "Cause" not in alert.plain_text


def test_a_loader_and_a_table_are_accepted_by_one_command(rig, estate):
    loader = "{match: acme.legacy.*, freshness: {any_in: dataset, within: 1d}}"
    rules = f"rules: [{loader}, {{match: acme.sales.orders, "
    rig.config.write_text(CONFIG.replace("rules: [{match: acme.*.*, ", rules))
    estate.scans(every="3d")
    assert {"acme.legacy", "acme.sales.orders"} <= set(estate.open())
    assert rig.cli("accept", "acme.legacy", "orders").exit_code == 0
    assert not {"acme.legacy", "acme.sales.orders"} & set(estate.open())


def test_a_planned_change_of_volume_raises_nothing_where_an_unplanned_one_does(rig, estate):
    rig.cli("accept", "orders", "--for", "1d")
    rig.clock.advance("1h")
    for table in ("orders", "refunds"):
        rig.write(f"acme.sales.{table}", rows=0, schema="id INT64, total INT64")
    estate.scans(3)
    assert {row["table"] for row in rig.rows("history")} == {"acme.sales.refunds"}


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [("acme.nowhere.*", "check its dataset and table"), ("nowhere.*", "begins with the project")],
)
def test_a_pattern_that_matches_nothing_is_told_which_part_is_wrong(shop, rig, pattern, hint):
    rig.write("acme.sales.orders")
    rig.cli("run", "--once")
    assert hint in shop.refused("accept", pattern, "--for", "1d")
