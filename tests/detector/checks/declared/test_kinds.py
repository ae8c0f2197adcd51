"""Each kind of check passes, fails and cannot run, on the stand-in."""

import re

import pytest

from tests.detector.checks.declared import rig as assertions_rig

rig = assertions_rig.rig

WEEK = {day: [10] for day in range(4, 9)}
KINDS = {
    "unique_key": "unique_key: [d, amount]",
    "non_null": "non_null: [d, amount]",
    "row_conditions": "row_conditions: [amount > 0]",
    "no_missing_dates": "no_missing_dates: d",
    "daily_bounds": "daily_bounds: {date_column: d, metric: SUM(amount), min: 1}",
    "reconcile": "reconcile: {source: p.d.s, date_column: d}",
    "sql": "sql: SELECT d FROM p.d.t WHERE amount < 0",
}


@pytest.mark.parametrize("kind", KINDS)
def test_sound_rows_pass(rig, kind):
    rig.daily(WEEK)
    rig.daily(WEEK, "s")
    finding = rig.check(KINDS[kind])
    assert (finding.check, finding.status, finding.evidence) == (kind, "OK", None), finding.reason


@pytest.mark.parametrize(
    ("kind", "reason", "shown"),
    [
        ("unique_key", "1 row with the same d, amount as an earlier row", 1),
        ("non_null", "1 row where amount is NULL", 1),
        ("row_conditions", "2 rows failing amount > 0", 2),
        (
            "no_missing_dates",
            "1 day without rows: 2026-03-08 (window: 2026-03-04 to 2026-03-08)",
            1,
        ),
        (
            "daily_bounds",
            "3 days out of bounds: SUM(amount) is below 1 on 2026-03-05, 2026-03-06",
            3,
        ),
        (
            "reconcile",
            "2 days unlike p.d.s: the row count reads less on 2026-03-08 (0 against 1); "
            "more on 2026-03-05 (2 against 1)",
            2,
        ),
        ("sql", "2 rows returned by the query", 2),
    ],
)
def test_bad_rows_fail_with_their_count_and_a_query_that_shows_them(rig, kind, reason, shown):
    rig.daily({4: [10], 5: [-1, -1], 6: ["NULL"], 7: [10]})
    rig.daily(WEEK, "s")
    finding = rig.check(KINDS[kind])
    assert (finding.status, finding.since) == ("FAILING", rig.now)
    assert finding.reason.startswith(reason)
    assert len(rig.sql(finding.evidence)) == shown


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fault", "words"),
    [("gone", "Not found"), ("denied", "Access Denied"), ("renamed", r"\b(d|amount)\b")],
)
def test_a_check_that_cannot_run_is_unknown_with_the_reason(rig, kind, fault, words):
    rig.daily(WEEK, "s")
    if fault == "denied":
        rig.daily(WEEK)
        rig.warehouse.deny("bigquery.tables.getData", "p.d.t")
    if fault == "renamed":
        rig.table("other INT64", "1")
    finding = rig.check(KINDS[kind])
    assert (finding.status, finding.since) == ("UNKNOWN", rig.now)
    assert re.search(words, finding.reason.replace("p.d.", ""))


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        (["NULL, 'a'", "NULL, 'a'"], "FAILING"),
        (["NULL, NULL", "NULL, NULL"], "FAILING"),
        (["NULL, 'a'", "'a', NULL", "'null', 'a'", "'', 'a'"], "OK"),
        (["'a,b', 'c'", "'a', 'b,c'"], "OK"),
        ([], "OK"),
    ],
)
def test_keys_are_equal_as_in_group_by(rig, rows, status):
    rig.table("a STRING, b STRING", *rows)
    assert rig.check("unique_key: [a, b]").status == status


def test_several_keys_are_named_by_their_columns(rig):
    rig.table("a INT64, b INT64", "1, 1", "1, 2")
    rig.declare("unique_keys: [[a], [a, b]]")
    statuses = {name: finding.status for name, finding in rig.scan().items()}
    assert statuses == {"unique_key:a": "FAILING", "unique_key:a,b": "OK"}


def test_a_condition_that_is_null_passes(rig):
    rig.daily({4: ["NULL"]})
    assert rig.check("row_conditions: ['amount > 0 -- never free']").status == "OK"


def test_nested_fields_and_reserved_words_are_columns(rig):
    row = "STRUCT(1 AS id), STRUCT(CAST(NULL AS INT64) AS id), 1"
    rig.table("a STRUCT<id INT64>, b STRUCT<id INT64>, `order` INT64", row, row)
    assert rig.check("non_null: [a.id, b.id, order]").reason == "2 rows where b.id is NULL"
    evidence = rig.check("unique_key: [a.id, b.id]").evidence
    assert rig.sql(evidence) == [{"a_id": 1, "b_id": None, "rows_with_key": 2}]


def test_a_column_named_like_its_table_is_the_column(rig):
    rig.table("email STRING", "NULL", name="email")
    assert rig.check("non_null: email", table="p.d.email").status == "FAILING"
    rig.table("address STRING", "NULL", name="email")
    assert rig.check("non_null: email", table="p.d.email").status == "UNKNOWN"


def test_where_narrows_the_rows_whatever_operators_it_holds(rig):
    rig.daily({4: [-1], 5: [1], 6: [-1]})
    finding = rig.check("where: d = '2026-03-04' OR d = '2026-03-05'\nrow_conditions: amount > 0")
    assert finding.reason == "1 row failing amount > 0"
    assert len(rig.sql(finding.evidence)) == 1


@pytest.mark.parametrize(
    ("kind", "value", "zone", "status"),
    [
        ("TIMESTAMP", "2026-03-08 23:30:00+00", "UTC", "FAILING"),
        ("TIMESTAMP", "2026-03-08 23:30:00+00", "Europe/Berlin", "OK"),
        ("TIMESTAMP", "2026-03-10 03:30:00+00", "America/New_York", "OK"),
        ("TIMESTAMP", "2026-03-10 04:00:00+00", "America/New_York", "FAILING"),
        ("DATETIME", "2026-03-09 23:59:59", "Europe/Berlin", "OK"),
        ("DATETIME", "2026-03-08 23:30:00", "Europe/Berlin", "FAILING"),
        ("DATE", "2026-03-09", "America/New_York", "OK"),
    ],
)
def test_only_a_timestamp_takes_its_day_from_the_zone(rig, kind, value, zone, status):
    rig.table(f"seen {kind}", f"{kind} '{value}'")
    finding = rig.check("no_missing_dates: {column: seen, window: 1d}", f"timezone: {zone}")
    assert finding.status == status, finding.reason


def test_a_date_column_must_be_named_and_hold_dates(rig):
    rig.daily(WEEK)
    assert "set `date_column`" in rig.check("no_missing_dates: true").reason
    assert "not DATE, DATETIME or TIMESTAMP" in rig.check("no_missing_dates: amount").reason


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "sql"])
def test_a_table_that_requires_a_partition_filter_is_checked(rig, kind):
    for name in "ts":
        rig.daily(WEEK, name, "PARTITION BY d OPTIONS (require_partition_filter = TRUE)")
    assert rig.check(KINDS[kind]).status == "OK"


@pytest.mark.parametrize(
    "partitioning", ["d", "_PARTITIONDATE", "RANGE_BUCKET(amount, GENERATE_ARRAY(0, 100, 10))"]
)
def test_the_filter_for_such_a_table_keeps_every_row(rig, partitioning):
    options = f"PARTITION BY {partitioning} OPTIONS (require_partition_filter = TRUE)"
    rig.table("d DATE, amount INT64", options=options)
    rig.sql("INSERT INTO p.d.t (d, amount) VALUES (NULL, NULL), (DATE '1900-01-01', -5)")
    finding = rig.check("row_conditions: ['FALSE']")
    assert finding.reason == "2 rows failing FALSE"
    assert len(rig.sql(finding.evidence)) == 2


def test_a_window_reads_only_its_partitions(rig):
    rig.daily({day: [1] for day in range(1, 11)}, options="PARTITION BY d")
    rig.warehouse.put_table("p.d.t", size=1000 * assertions_rig.MB)
    rig.check("non_null: d")
    whole = rig.verdicts["p.d.t", "non_null"].bytes_billed
    rig.check("non_null: d\nwindow: 2d")
    assert rig.verdicts["p.d.t", "non_null"].bytes_billed == pytest.approx(whole / 5, rel=0.02)


def test_bounds_include_their_ends_and_say_which_side_was_broken(rig):
    rig.daily({4: [1], 5: [5], 6: [6], 7: [3]})
    finding = rig.check("daily_bounds: {date_column: d, metric: SUM(amount), min: 1, max: 5}")
    assert "is below 1 on 2026-03-08; above 5 on 2026-03-06 (" in finding.reason


@pytest.mark.parametrize(
    ("tolerance", "status"), [("2", "OK"), ("1", "FAILING"), ("2%", "OK"), ("1.9%", "FAILING")]
)
def test_sums_agree_within_the_tolerance(rig, tolerance, status):
    rig.daily({4: [50, 48]})
    rig.table("sold DATETIME, cents INT64", "DATETIME '2026-03-04 10:00:00', 10000", name="s")
    finding = rig.check(f"""
        date_column: d
        reconcile:
          source: p.d.s
          source_date_column: sold
          sum: amount
          source_sum: cents / 100
          tolerance: {tolerance}
    """)
    assert finding.status == status
    assert "98" not in finding.reason


def test_a_day_that_either_side_lacks_differs_and_other_days_are_ignored(rig):
    rig.daily({4: [1], 9: [1]})
    rig.daily({5: [1], 3: [1]}, "s")
    reason = rig.check("reconcile: {source: p.d.s, date_column: d, sum: amount}").reason
    assert "the sum of amount reads less on 2026-03-05; more on 2026-03-04 (" in reason


def test_float_sums_may_differ_by_rounding_but_integers_may_not(rig):
    entry = "reconcile: {source: p.d.s, date_column: d, sum: amount}"
    rig.table("d DATE, amount FLOAT64", "'2026-03-04', 0.1", "'2026-03-04', 0.2")
    rig.table("d DATE, amount FLOAT64", "'2026-03-04', 0.3", name="s")
    assert rig.check(entry).status == "OK"
    rig.daily({4: [10**12]})
    rig.daily({4: [10**12 + 1]}, "s")
    assert rig.check(entry).status == "FAILING"


def test_a_query_gets_its_window_and_its_evidence_needs_no_parameters(rig):
    rig.daily({3: [1], 4: [1], 8: [1], 9: [1]})
    finding = rig.check("""
        sql:
          name: recent
          query: |
            -- Why; and how
            SELECT d, '@end_date;' AS note FROM p.d.t  # not @this
            WHERE d BETWEEN @start_date AND @end_date AND @start_time < @END_TIME;  -- done
    """)
    assert finding.check == "sql:recent"
    assert finding.reason.startswith("2 rows returned")
    assert [row["note"] for row in rig.sql(finding.evidence)] == ["@end_date;"] * 2


def test_a_recursive_clause_stays_at_the_top_of_the_statement(rig):
    rig.daily(WEEK)
    finding = rig.check("""
        sql: |
          WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3),
            odd AS (SELECT i FROM n WHERE MOD(i, 2) = 1)
          SELECT i FROM odd
    """)
    assert finding.reason == "2 rows returned by the query"
    assert list(rig.warehouse.statements)[-1][0].startswith("WITH RECURSIVE")


def test_a_source_without_the_tables_date_column_says_what_to_set(rig):
    rig.daily(WEEK)
    rig.table("other DATE", name="s")
    finding = rig.check(KINDS["reconcile"])
    assert (finding.status, "set `source_date_column`" in finding.reason) == ("UNKNOWN", True)
