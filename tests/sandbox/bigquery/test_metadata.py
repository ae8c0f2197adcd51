from datetime import timedelta

import pytest
from google.api_core import exceptions
from google.cloud.bigquery import ArrayQueryParameter, ScalarQueryParameter

from tablewatch_sandbox.bigquery import METADATA_VIEWS, Warehouse
from tests.sandbox.bigquery.rig import START, rows

REGION = "`p`.`region-us`.INFORMATION_SCHEMA"
ENABLE = "ALTER PROJECT `p` SET OPTIONS (`region-us.enable_info_schema_storage` = TRUE)"
STORAGE = f"""SELECT table_name, storage_last_modified_time, deleted
    FROM {REGION}.TABLE_STORAGE ORDER BY 1"""


def test_every_view_has_its_listed_columns(client):
    rows(client, f"{ENABLE}; CREATE TABLE d.t AS SELECT 1 AS a")
    places = {"__TABLES__": "d", "PARTITIONS": "d.INFORMATION_SCHEMA"}
    for view, columns in METADATA_VIEWS.items():
        result = client.query_and_wait(f"SELECT * FROM {places.get(view, REGION)}.{view}")
        assert [field.name for field in result.schema] == list(columns)


def test_a_repeated_query_sees_new_rows_and_only_its_own_warehouse(warehouse):
    sql = "SELECT table_id FROM p.d.__TABLES__ ORDER BY table_id DESC"
    other = Warehouse()
    other.put_table("p.d.other")
    for names in (["a"], ["b", "a"]):
        warehouse.put_table(f"p.d.{names[0]}")
        assert [row["table_id"] for row in warehouse.execute(sql)] == names
        assert other.execute(sql) == [{"table_id": "other"}]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("STRING", [None, "it's \\ \0 $1 é", ""]),
        ("TIMESTAMP", [None, START]),
        ("FLOAT64", [0.5, float("inf")]),
        ("BYTES", [b"\0'a"]),
        ("BOOL", [True, False, None]),
    ],
)
def test_parameters_reach_a_repeated_query_unchanged(client, warehouse, kind, values):
    warehouse.put_table("p.d.t")
    for value in values:
        given = ScalarQueryParameter("x", kind, value)
        assert rows(client, "SELECT @x FROM d.__TABLES__", given) == [(value,)]


def test_a_query_of_metadata_can_group_by_a_parameter(client, warehouse):
    warehouse.put_table("p.d.t", rows=25)
    sql = "SELECT DIV(row_count, @n) FROM d.__TABLES__ GROUP BY DIV(row_count, @n)"
    assert rows(client, sql, ScalarQueryParameter("n", "INT64", 10)) == [(2,)]


@pytest.mark.parametrize("read", ["query", "*", "TO_JSON_STRING(j)"])
def test_jobs_has_the_text_of_each_query(client, read):
    rows(client, "SELECT 'the first'")
    assert "the first" in str(rows(client, f"SELECT {read} FROM {REGION}.JOBS AS j"))


def test_a_maximum_over_a_partition_takes_null_for_a_key(client):
    sql = """SELECT MAX(n) OVER (PARTITION BY NULLIF(MOD(n, 2), 0)), place
        FROM UNNEST([1, 2, 3, 4]) AS n WITH OFFSET AS place ORDER BY n"""
    assert rows(client, sql) == [(3, 0), (4, 1), (3, 2), (4, 3)]


def test_a_union_may_name_1000_tables_and_no_more(client, warehouse):
    selects = []
    for number in range(1001):
        warehouse.put_table(f"p.d.t{number}", schema="n INT64")
        selects.append(f"SELECT n FROM `p.d.t{number}`")
    assert rows(client, " UNION ALL ".join(selects[:1000])) == []
    with pytest.raises(exceptions.BadRequest, match="Too many tables"):
        rows(client, " UNION ALL ".join(selects))


def test_an_edit_moves_the_table_s_time_but_not_its_storage_s(client, warehouse):
    rows(client, "CREATE TABLE d.t AS SELECT 1 AS a; CREATE TABLE d.empty (a INT64)")
    with pytest.raises(exceptions.BadRequest, match="hasn't been enabled"):
        rows(client, STORAGE)
    later = warehouse.clock.advance(hours=1)
    rows(client, f"{ENABLE}; ALTER TABLE d.t SET OPTIONS (description = 'x')")
    legacy = "SELECT TIMESTAMP_MILLIS(last_modified_time) FROM d.__TABLES__ WHERE table_id = 't'"
    assert rows(client, legacy) == [(later,)]
    assert rows(client, STORAGE) == [("empty", None, False), ("t", START, False)]


def test_table_storage_lags_keeps_deleted_tables_and_misses_linked_datasets(client, warehouse):
    warehouse.add_dataset("p.linked", linked=True)
    for name in ("d.gone", "d.t", "linked.t"):
        warehouse.put_table(f"p.{name}")
    rows(client, f"{ENABLE}; DROP TABLE d.gone")
    warehouse.storage_lag = timedelta(minutes=10)
    later = warehouse.clock.advance(hours=1)
    warehouse.put_table("p.d.t")
    assert rows(client, STORAGE) == [("gone", START, True), ("t", START, False)]
    warehouse.clock.advance(minutes=10)
    assert rows(client, STORAGE)[1] == ("t", later, False)


def test_columns_and_options_are_spelled_as_sql(client, warehouse):
    warehouse.put_table("p.d.t", schema={"s": "ARRAY<STRUCT<x INT64>>"}, labels={"k": "v"})
    assert rows(client, f"SELECT field_path, data_type FROM {REGION}.COLUMN_FIELD_PATHS") == [
        ("s", "ARRAY<STRUCT<x INT64>>"),
        ("s.x", "INT64"),
    ]
    options = "SELECT option_name, option_value FROM d.INFORMATION_SCHEMA.TABLE_OPTIONS"
    assert rows(client, options) == [("labels", '[STRUCT("k", "v")]')]
    assert warehouse.usage.bytes_billed == 2 * 10 * 2**20


def test_partitions_need_a_filter_beyond_1000_tables(client, warehouse):
    rows(client, "CREATE TABLE d.t PARTITION BY day AS SELECT DATE '2026-01-01' AS day")
    for number in range(1000):
        warehouse.put_table(f"p.d.t{number}")
    sql = "SELECT partition_id, total_rows FROM d.INFORMATION_SCHEMA.PARTITIONS"
    with pytest.raises(exceptions.BadRequest, match="too many tables"):
        rows(client, sql)
    names = ArrayQueryParameter("names", "STRING", ["t"])
    assert rows(client, f"{sql} WHERE table_name IN UNNEST(@names)", names) == [("20260101", 1)]


def test_a_write_moves_the_time_of_only_the_partitions_that_it_changes(client, warehouse):
    rows(client, "CREATE TABLE d.t (day DATE, n INT64) PARTITION BY day")
    rows(client, "INSERT d.t VALUES ('2026-01-01', 1), ('2026-01-02', 1)")
    later = warehouse.clock.advance(hours=1)
    rows(client, "UPDATE d.t SET n = 2 WHERE day = '2026-01-02'")
    sql = "SELECT partition_id, last_modified_time FROM d.INFORMATION_SCHEMA.PARTITIONS ORDER BY 1"
    assert rows(client, sql) == [("20260101", START), ("20260102", later)]


def test_jobs_tell_who_wrote_what_from_what(client, warehouse):
    past = START - timedelta(days=1)
    warehouse.record_job("p", created=past, destination="d.t", referenced=["d.old"], error="boom")
    rows(client, "CREATE TABLE d.s AS SELECT 1 AS a; CREATE TABLE d.t (a INT64)")
    rows(client, "SELECT 1; INSERT d.t SELECT a FROM d.s", labels={"team": "x"})
    assert rows(
        client,
        f"""SELECT destination_table.table_id, r.table_id, dml_statistics.inserted_row_count,
          error_result.message, parent_job_id IS NOT NULL,
          (SELECT value FROM UNNEST(labels) WHERE key = 'team'),
          ARRAY(SELECT AS STRUCT l.key FROM j.labels AS l)
        FROM {REGION}.JOBS AS j, UNNEST(referenced_tables) AS r
        WHERE statement_type = 'INSERT' ORDER BY creation_time""",
    ) == [
        ("t", "old", None, "boom", False, None, []),
        ("t", "s", 1, None, True, "x", [{"key": "team"}]),
    ]
    warehouse.deny("bigquery.jobs.listAll", "p")
    with pytest.raises(exceptions.Forbidden, match=r"bigquery\.jobs\.listAll"):
        rows(client, f"SELECT 1 FROM {REGION}.JOBS")


def test_a_wildcard_reads_every_shard(client):
    rows(client, "CREATE TABLE d.e_1 AS SELECT 1 AS a; CREATE TABLE d.e_2 AS SELECT 2 AS a")
    assert rows(client, "SELECT _TABLE_SUFFIX, a FROM `d.e_*` ORDER BY a") == [("1", 1), ("2", 2)]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("table_schema IN UNNEST(@names) AND TRUE", ["one"]),
        ("table_schema NOT IN UNNEST(@names)", ["two"]),
        ("table_schema IN UNNEST(@names) OR TRUE", ["one", "two"]),
        ("EXISTS (SELECT 1 FROM {view} WHERE table_schema IN UNNEST(@names))", ["one", "two"]),
    ],
)
def test_a_filter_on_datasets_drops_only_what_it_says(client, warehouse, condition, expected):
    warehouse.put_table("p.one.t")
    warehouse.put_table("p.two.t")
    sql = f"SELECT table_schema FROM {{view}} WHERE {condition} ORDER BY 1"
    names = ArrayQueryParameter("names", "STRING", ["one"])
    found = rows(client, sql.format(view="`region-us`.INFORMATION_SCHEMA.TABLES"), names)
    assert [name for (name,) in found] == expected


def test_the_hidden_table_of_a_result_can_be_asked_for_its_size(client):
    job = client.query("SELECT n FROM UNNEST([1, 2, 3]) AS n")
    job.result()
    assert client.get_table(job.destination).num_rows == 3


def test_a_page_of_long_rows_ends_at_ten_megabytes(client):
    sql = "SELECT n, REPEAT('x', 4000000) AS filler FROM UNNEST([1, 2, 3]) AS n ORDER BY n"
    pages = client.query_and_wait(sql).pages
    assert [[row["n"] for row in page] for page in pages] == [[1, 2], [3]]
