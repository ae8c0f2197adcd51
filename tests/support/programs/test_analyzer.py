import pytest

from tests.support.programs.analyzer import BadStatement

TABLES = {
    "my-p.d.t": [("id", "STRING"), ("n", "INT64"), ("at", "TIMESTAMP"), ("body", "JSON")],
    "my-p.d.größe 2": [("n", "INTEGER"), ("_PARTITIONTIME", "TIMESTAMP")],
}
PARAMETERS = {"n": "INT64", "text": "STRING", "items": "ARRAY<STRUCT<id STRING, n INT64>>"}
REGION = "`my-p`.`region-us`.INFORMATION_SCHEMA"

GOOD = [
    "SELECT a.id FROM `my-p.d.t` a JOIN `my-p`.`d`.`t` b USING (id) JOIN `my-p`.d.t c USING (id)",
    "SELECT n FROM `my-p.d.größe 2` WHERE _PARTITIONTIME IS NULL; SELECT ';' -- the end",
    "SELECT id FROM `my-p.d.t` QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY n) = 1",
    """SELECT JSON_VALUE(item, '$.a'), PARSE_JSON(@text, wide_number_mode => 'round'),
         TO_JSON_STRING(body), INT64(body.n), JSON_VALUE_ARRAY(item, '$.b')
       FROM `my-p.d.t`, UNNEST(JSON_QUERY_ARRAY(@text)) item""",
    """BEGIN TRANSACTION;
       UPDATE `my-p.d.t` SET n = n + 1 WHERE n = @n;
       ASSERT @@row_count = 1 AS 'lost the race';
       MERGE `my-p.d.t` t USING (SELECT * FROM UNNEST(@items)) s ON t.id = s.id
       WHEN MATCHED THEN UPDATE SET n = s.n
       WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, s.n);
       DELETE FROM `my-p.d.t` WHERE id IN (SELECT id FROM UNNEST(@items));
       COMMIT TRANSACTION;""",
    """CREATE SCHEMA IF NOT EXISTS `my-p.s` OPTIONS (location = 'EU');
       CREATE TABLE IF NOT EXISTS `my-p.s.log` (
         id STRING NOT NULL OPTIONS (description = 'x'), `at` TIMESTAMP, tags ARRAY<STRING>
       ) PARTITION BY DATE(`at`) CLUSTER BY id OPTIONS (description = 'y');
       ALTER TABLE `my-p.s.log` ADD COLUMN IF NOT EXISTS n INT64;
       CREATE TABLE IF NOT EXISTS `my-p.s.head` OPTIONS (description = 'z') AS SELECT 0 AS version;
       CREATE OR REPLACE VIEW `my-p.s.v` AS SELECT id FROM `my-p.s.log`;
       INSERT `my-p.s.log` (id, n) SELECT 'a', version FROM `my-p.s.head`""",
    """DECLARE total INT64 DEFAULT 0;
       BEGIN
         SET total = (SELECT COUNT(*) FROM `my-p.d.t`);
         IF total > @n THEN RAISE USING MESSAGE = 'many'; ELSE SELECT total; END IF;
       EXCEPTION WHEN ERROR THEN SELECT @@error.message;
       END""",
    """SELECT table_id, TIMESTAMP_MILLIS(last_modified_time) FROM `p.a.__TABLES__`
       UNION ALL SELECT table_id, NULL FROM `example.com:p`.`b`.__TABLES__""",
    f"SELECT storage_last_modified_time FROM {REGION}.TABLE_STORAGE WHERE NOT deleted",
    f"""SELECT r.table_id, destination_table.dataset_id, dml_statistics.inserted_row_count
        FROM {REGION}.JOBS_BY_PROJECT, UNNEST(referenced_tables) r
        WHERE error_result.reason IS NULL""",
    f"SELECT ddl FROM {REGION}.TABLES JOIN p.d.INFORMATION_SCHEMA.COLUMNS USING (table_name)",
    "SELECT partition_id FROM `p.d.INFORMATION_SCHEMA.PARTITIONS`",
]

BAD = [
    ("", "no statement|Syntax error"),
    ("SELEC 1", "Syntax error"),
    ("SELECT at FROM `my-p.d.t`", "Syntax error"),
    ("SELECT missing FROM `my-p.d.t`", "Unrecognized name: missing"),
    ("SELECT id FROM `my-p.d.T`", "Table not found"),
    ("SELECT @missing", "parameter 'missing' not found"),
    ("SELECT 1 FROM `my-p.d.t` WHERE id = @n", "No matching signature"),
    ("SELECT NOW()", "Function not found"),
    ("SELECT id, COUNT(*) FROM `my-p.d.t`", "neither grouped nor aggregated"),
    ("UPDATE `my-p.d.t` SET n = 1", "WHERE"),
    ("INSERT `my-p.d.t` (body) VALUES (@text)", "cannot be inserted"),
    ("BEGIN TRANSACTION; SELECT 'é'; ASSERT @@rowcount = 1; COMMIT", "@@row_count"),
    ("IF @n = 1 THEN SELECT missing; END IF", "Unrecognized name: missing"),
    ("IF missing THEN SELECT 1; END IF", "Unrecognized name: missing"),
    ("DECLARE n INT64; SET n = 'a'", "common supertype"),
    ("CREATE TABLE `p.d.n` (id STRING) CLUSTER BY missing", "Unrecognized name: missing"),
    ("CREATE TABLE `p.d.n` (id TEXT)", "Type not found"),
    (f"SELECT last_modified_time FROM {REGION}.TABLES", "Unrecognized name"),
    (f"SELECT 1 FROM {REGION}.PARTITIONS", "Table not found"),
    (f"SELECT 1 FROM {REGION}.tables", "Table not found"),
    ("SELECT 1 FROM `p.d`.INFORMATION_SCHEMA.TABLE_STORAGE", "Table not found"),
]


@pytest.mark.parametrize("sql", GOOD, ids=lambda sql: sql[:40])
def test_good_sql_passes_and_a_bad_statement_after_it_is_still_found(analyzer, sql):
    analyzer.check(sql, PARAMETERS, TABLES)
    with pytest.raises(BadStatement, match="Unrecognized name: missing"):
        analyzer.check(f"{sql.rstrip(';')}\n; SELECT missing", PARAMETERS, TABLES)


@pytest.mark.parametrize(("sql", "complaint"), BAD)
def test_bad_sql_is_rejected_with_its_reason(analyzer, sql, complaint):
    with pytest.raises(BadStatement, match=complaint):
        analyzer.check(sql, PARAMETERS, TABLES)


def test_tables_made_by_one_script_can_be_given_to_the_next(analyzer):
    tables = analyzer.check("CREATE TABLE `p.d.n` (id STRING)")
    analyzer.check("INSERT `p.d.n` (id) VALUES ('a')", tables=tables)
    with pytest.raises(BadStatement, match="cannot be inserted"):
        analyzer.check("INSERT `p.d.n` (id) VALUES (1)", tables=tables)
