"""The values check in scans: what it reads and stores, and how its incidents begin and end."""

from datetime import timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch.messages.commands import Accept
from tablewatch.state import Select
from tablewatch.state.actions import recorded
from tablewatch.state.bigquery import BigQueryStore
from tablewatch_detector.checks.values.chart import measure_charts
from tablewatch_detector.checks.values.scanning.state import unpack
from tablewatch_detector.handler import wire
from tablewatch_detector.scan.preview import scan
from tablewatch_detector.state.tables import ACTIONS
from tablewatch_detector.triage.records import EVIDENCE
from tests.detector.checks.values import tables
from tests.detector.checks.values.tables import TABLE
from tests.support.warehouse import Findings

KEY = (TABLE, "values")
CENTS = f"100 * ({tables.SOUND['amount']})"
NO_FARO = {"where": "MOD(n, 4) != 2"}


@pytest.fixture(autouse=True)
def _without_job_history(rig):
    """Reading it would be half of each scan's work, and only lineage needs it."""
    rig.warehouse.deny("jobs.listAll", "p")


def yesterday(rig):
    return rig.now.date() - timedelta(days=1)


def reads(rig):
    """The statements that profiled a table; each is also dry-run."""
    return [
        job.query["query"]
        for job in rig.warehouse.jobs.values()
        if job.bytes_billed and "source_rows" in job.query.get("query", "")
    ]


def start(rig, rule="values: auto", **options):
    tables.create(rig.warehouse, yesterday(rig), **options)
    rig.rule(rule)
    return rig.tick(minutes=1)[KEY]


def next_day(rig, days=1, **changes):
    rig.wait(days=days)
    tables.load(rig.warehouse, yesterday(rig), days, **changes)
    return rig.tick(minutes=1)[KEY]


def test_it_is_off_unless_a_rule_turns_it_on(rig):
    tables.create(rig.warehouse, yesterday(rig))
    assert KEY not in rig.tick()
    assert not reads(rig)


def test_one_query_knows_on_the_first_day_and_later_ones_read_only_what_was_written(rig):
    tables.create(rig.warehouse, yesterday(rig), clauses="PARTITION BY day")
    tables.load(rig.warehouse, yesterday(rig), amount=CENTS)
    rig.rule("values: auto")
    found = rig.tick(minutes=1)[KEY]
    assert found.reason == "amount is about 100 times its usual size on 10 Mar"
    assert "it has unusual values in amount" in found.triage
    assert len(rig.sql(found.evidence)) == 100
    assert [rig.tick(hours=1)[KEY], rig.tick(days=1)[KEY]] == [found, found]
    assert len(reads(rig)) == 1
    tables.load(rig.warehouse, yesterday(rig))
    assert rig.tick(minutes=1)[KEY].reason == found.reason
    assert "2026-03-09" not in reads(rig)[1]
    assert rig.memory().memo.spending.bytes_billed > 0


def test_it_is_fixed_when_the_day_is_repaired_and_not_by_a_later_sound_day(rig):
    assert start(rig).reason == "3 columns as usual on 10 Mar"
    found = next_day(rig, city="IF(n <= 62, NULL, 'Porto')")
    assert found.reason == "city is NULL in 31% of rows on 11 Mar, usually 0%"
    bad_day = yesterday(rig)
    assert next_day(rig) == found
    tables.load(rig.warehouse, bad_day)
    fixed = rig.tick(minutes=1)[KEY]
    assert (fixed.status, fixed.accepted) == ("OK", False)


def test_a_day_that_is_never_repaired_ends_as_accepted_and_stays_out_of_the_baseline(rig):
    start(rig)
    next_day(rig, amount=CENTS)
    assert next_day(rig, days=6).status == "FAILING"
    last = next_day(rig)
    assert (last.status, last.accepted) == ("OK", True)
    assert last.reason.startswith("11 Mar was not repaired")
    assert next_day(rig, amount=CENTS).status == "FAILING"


def test_a_lasting_change_is_said_once_and_then_adopted(rig):
    start(rig)
    found = [next_day(rig, days, amount=CENTS) for days in (1, 5, 1, 1)]
    assert found[1] == found[0]
    assert [(each.status, each.accepted) for each in found[2:]] == [("OK", True)] * 2
    assert "1/100 of its usual size" in next_day(rig).reason


def test_another_fault_during_an_open_one_is_named_first_and_dated_anew(rig):
    start(rig)
    first, second = next_day(rig, amount=CENTS), next_day(rig, **NO_FARO)
    assert second.reason.startswith("city has lost one of its usual values on 12 Mar, usually 25%")
    assert second.reason.endswith(first.reason)
    assert second.since > first.since


def test_accept_ends_it_at_once_and_the_new_values_are_normal(rig):
    start(rig)
    next_day(rig, amount=CENTS)
    command = Accept(id="a1", table=TABLE, by="a test", at=rig.now)
    [message] = rig.detector.handle(command, Budget())
    assert Findings(message.findings)[KEY].accepted
    [action] = recorded(rig.store, ACTIONS, command, Budget())
    assert action.outcome == "accepted its values as the new normal"
    assert next_day(rig, amount=CENTS).status == "OK"
    assert next_day(rig, amount="0").status == "FAILING"


@pytest.mark.parametrize(("checks", "status"), [((), "OK"), (("schema",), "FAILING")])
def test_a_planned_change_is_accepted_although_its_day_is_judged_later(rig, checks, status):
    start(rig)
    until = rig.now + timedelta(minutes=30)
    plan = Accept(id="a1", table=TABLE, checks=checks, by="a test", at=rig.now, until=until)
    rig.detector.handle(plan, Budget())
    rig.tick(hours=1)
    assert [next_day(rig, amount=CENTS).status for _ in range(2)] == [status] * 2
    assert next_day(rig, amount=CENTS, **NO_FARO).status == "FAILING"


def test_a_renamed_table_keeps_its_baseline(rig):
    start(rig)
    new = f"{TABLE}_v2"
    rig.sql(f"ALTER TABLE {TABLE} RENAME TO {new.rpartition('.')[2]}")
    assert rig.tick(minutes=1)[new, "values"].reason == "3 columns as usual on 10 Mar"
    assert len(reads(rig)) == 1


def test_a_day_that_is_still_filling_is_not_judged_until_it_is_over(rig):
    start(rig)
    tables.load(rig.warehouse, rig.now.date(), count=90, **NO_FARO)
    assert rig.tick(hours=1)[KEY].status == "OK"
    assert rig.tick(hours=12)[KEY].reason == "3 columns as usual on 10 Mar"
    tables.load(rig.warehouse, yesterday(rig))
    assert rig.tick(hours=1)[KEY].reason == "3 columns as usual on 11 Mar"


def test_a_load_that_runs_twice_is_caught_although_its_day_was_judged(rig):
    start(rig)
    assert next_day(rig).status == "OK"
    rig.wait(hours=1)
    rig.sql(f"INSERT INTO {TABLE} {tables.rows(yesterday(rig))}")
    assert rig.tick(minutes=1)[KEY].reason.startswith("duplicates make up 50% of rows on 11 Mar")


def test_writes_to_today_do_not_have_yesterday_read_again(rig):
    tables.create(rig.warehouse, rig.now.date())
    rig.rule("values: auto")
    rig.tick(minutes=1)
    rig.wait(hours=1)
    tables.load(rig.warehouse, rig.now.date())
    rig.tick(minutes=1)
    assert len(reads(rig)) == 1


def test_a_day_that_comes_in_several_loads_is_judged_after_the_last(rig):
    start(rig)
    for first_load in ("MOD(n, 4) = 0", NO_FARO["where"]):
        assert next_day(rig, where=first_load).status == "OK"
        rig.wait(hours=1)
        tables.load(rig.warehouse, yesterday(rig))
        assert rig.tick(minutes=1)[KEY].reason.endswith(f"as usual on {yesterday(rig).day} Mar")
    assert next_day(rig, **NO_FARO).status == "OK"
    assert rig.tick(days=1)[KEY].reason.startswith("city has lost one of its usual values on 13")


def test_the_baseline_and_the_verdict_are_kept_in_bigquery(rig):
    def restart():
        rig.store = BigQueryStore(connect("ops"), "ops", "state", "US")
        rig.detector = wire(rig.source, rig.store, clock=lambda: rig.now)

    restart()
    start(rig, "values: {show_values: true}")
    restart()
    found = next_day(rig, **NO_FARO)
    assert found.reason.startswith('city has lost "Faro" on 11 Mar')
    restart()
    assert rig.tick(hours=1)[KEY] == found
    assert len(reads(rig)) == 2


def test_a_holiday_is_not_judged(rig):
    start(rig, "values: auto, holidays: [2026-03-11]")
    assert next_day(rig, **NO_FARO).reason == "3 columns as usual on 10 Mar"


def test_a_column_that_is_filled_in_a_day_later_is_adopted(rig):
    start(rig)
    for _ in range(9):
        tables.load(rig.warehouse, yesterday(rig))
        found = next_day(rig, amount="IF(n > 100, NULL, 40 + n / 7 + UNIX_DATE(day) / 1e4)")
    assert found.status == "OK"


@pytest.mark.parametrize("shown", [False, True])
def test_a_categorys_name_is_stored_and_sent_only_under_show_values(rig, shown):
    start(rig, f"values: {{show_values: {shown}}}")
    found = next_day(rig, **NO_FARO)
    row = rig.memory().values[TABLE]
    for kept in (found, unpack(row.history), measure_charts(row)):
        assert ("Faro" in repr(kept)) is shown
    assert {each["city"] for each in rig.sql(found.evidence)} == {"Faro"}
    rig.rule("values: auto")
    assert "Faro" not in repr(rig.tick(hours=1)[KEY])
    assert "Faro" not in repr(rig.store.read([Select(EVIDENCE)], Budget())[EVIDENCE])
    assert "Faro" not in repr(unpack(rig.memory().values[TABLE].history))


def test_a_table_without_days_is_compared_from_rebuild_to_rebuild(rig):
    def rebuild(**changes):
        select = f"SELECT * EXCEPT (day) FROM ({tables.rows(yesterday(rig), **changes)})"
        rig.sql(f"CREATE OR REPLACE TABLE {TABLE} AS {select}")
        return rig.tick(minutes=1)[KEY]

    rig.warehouse.add_dataset("p.d")
    rig.rule("values: auto")
    assert "being learned: 1 of 14 days; the table is compared as a whole" in rebuild().reason
    for _ in range(13):
        rig.wait(days=1)
        rebuild()
    rig.wait(days=1)
    assert rebuild(city="'Porto '").reason.startswith("city has spaces around it in 100% of rows")
    fixed = rebuild()
    assert (fixed.status, fixed.accepted) == ("OK", False)


def load_dated_by(rig, date_sql, days=1, count=200):
    """Append the days up to yesterday to a table without partitions, with `loaded` as this SQL."""
    first = yesterday(rig) - timedelta(days=days - 1)
    rows = tables.rows(first, yesterday(rig), count, loaded=date_sql)
    select = f"SELECT * EXCEPT (day) FROM ({rows})"
    rig.sql("CREATE SCHEMA IF NOT EXISTS p.d")
    rig.sql(f"CREATE TABLE IF NOT EXISTS {TABLE} AS {select} LIMIT 0")
    rig.sql(f"INSERT INTO {TABLE} {select}")
    return rig.tick(minutes=1)[KEY]


ISO, DAY_FIRST = "CAST(day AS STRING)", "FORMAT_DATE('%d/%m/%Y', day)"


@pytest.mark.parametrize(
    ("sound", "broken", "cause"),
    [(ISO, DAY_FIRST, "NULL or not YYYY-MM-DD"), ("day", "CAST(NULL AS DATE)", "NULL")],
)
def test_new_rows_without_a_date_are_unknown_until_a_day_comes(rig, sound, broken, cause):
    rig.rule("values: {date_column: loaded}")
    assert load_dated_by(rig, sound, days=20).status == "OK"
    rig.wait(days=1)
    found = load_dated_by(rig, broken)
    assert found.status == "UNKNOWN"
    assert found.reason == f"could not run: its new rows have no date: loaded is {cause}"
    later = rig.tick(days=1)
    assert (later[KEY], later[TABLE, "access"].status) == (found, "FAILING")
    assert len(reads(rig)) == 2  # Without a write, it is not billed for again.
    assert load_dated_by(rig, sound).reason.endswith("as usual on 12 Mar")


def test_a_date_column_that_never_parsed_is_unknown_at_the_first_read(rig):
    rig.rule("values: {date_column: loaded}")
    assert load_dated_by(rig, DAY_FIRST, days=20).status == "UNKNOWN"


def test_old_or_few_rows_without_a_date_are_no_problem_on_a_day_without_rows(rig):
    rig.rule("values: {date_column: loaded}")
    found = load_dated_by(rig, f"IF(n > 150, '', {ISO})", days=20)
    rig.wait(days=1)
    assert load_dated_by(rig, "''", count=5).reason == found.reason
    assert (found.status, len(reads(rig))) == ("OK", 2)


def test_shards_are_days(rig):
    rig.warehouse.add_dataset("p.d")
    for ago in range(16, 0, -1):
        day = rig.now.date() - timedelta(days=ago)
        select = tables.rows(day, **({"amount": "0"} if ago == 1 else {}))
        rig.sql(f"CREATE TABLE p.d.orders_{day:%Y%m%d} AS {select}")
    rig.rule("values: {ignore: [day]}")
    found = rig.tick(minutes=1)["p.d.orders_*", "values"]
    assert found.reason == "amount is zero in 100% of rows on 10 Mar, usually 0%"
    assert {each["amount"] for each in rig.sql(found.evidence)} == {0}
    rig.wait(days=1)
    rig.sql(f"CREATE TABLE p.d.orders_20260311 AS {tables.rows(yesterday(rig))}")
    rig.tick(minutes=1)
    assert rig.memory().memo.spending.bytes_billed == 20 * 2**20  # The flagged and the new shard.


def test_over_its_cap_it_reads_less_of_the_past_or_else_says_so(rig):
    tables.create(rig.warehouse, yesterday(rig), days=40)
    rig.warehouse.put_table(TABLE, size=40 * 2**30)
    rig.rule("values: {max_bytes: 100MB}")
    refused = rig.tick(minutes=1)[KEY]
    assert (refused.status, reads(rig)) == ("UNKNOWN", [])
    assert "cap of 100MB" in rig.tick(hours=1)[TABLE, "access"].reason
    rig.rule("values: {max_bytes: 20GB}")
    assert rig.tick(minutes=1)[KEY].reason == "3 columns as usual on 10 Mar"
    assert len(unpack(rig.memory().values[TABLE].history)[0].days) == 15


def test_a_problem_is_grouped_under_the_same_upstream(rig):
    rig.warehouse.allow("jobs.listAll", "p")
    start(rig)
    copy = f"CREATE OR REPLACE TABLE p.d.sales PARTITION BY day AS SELECT * FROM {TABLE}"
    rig.wait(days=1)
    tables.load(rig.warehouse, yesterday(rig), amount=CENTS)
    rig.sql(copy)
    job = {"destination": "p.d.sales", "referenced": [TABLE]}
    rig.warehouse.record_job(
        "p", created=rig.now, user_email="etl@p.iam.gserviceaccount.com", **job
    )
    assert rig.tick(minutes=30)["p.d.sales", "values"].cause == TABLE


def test_scan_reads_values_only_with_checks(rig):
    tables.create(rig.warehouse, yesterday(rig))
    rig.rule("values: auto")
    assert KEY not in Findings(scan(rig.source.config, None, rig.now, Budget()).findings)
    assert not reads(rig)
    found = Findings(scan(rig.source.config, None, rig.now, Budget(), checks=True).findings)
    assert found[KEY].status == "OK"
