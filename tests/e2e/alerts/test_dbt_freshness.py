"""Real `dbt source freshness` and Tablewatch give the same verdicts on the same sources."""

import json
import subprocess

import yaml

from tests.support.programs import real_dbt as dbt

real_dbt = dbt.real_dbt

HOURS = {"pass": 1, "warn": 12, "error": 23 * 24}
LIMITS = {
    "warn_after": {"count": 6, "period": "hour"},
    "error_after": {"count": 1, "period": "day"},
}
REAL_ROWS = {"freshness": {"filter": "kind = 'real'"}}
WAYS = {
    "column": {"loaded_at_field": "seen"},
    "datetime": {"loaded_at_field": "seen_utc"},
    "expression": {"loaded_at_field": "TIMESTAMP_SECONDS(epoch)"},
    "filter": {"loaded_at_field": "touched", **REAL_ROWS},
    "query": {"loaded_at_query": "select max(touched) from {{ this }} where kind = 'real'"},
    "view": {"loaded_at_field": "seen"},
}
ODD = {
    "no_row": ("pass", {"loaded_at_field": "seen", "freshness": {"filter": "kind = 'none'"}}),
    "future": ("pass", {"loaded_at_field": "TIMESTAMP_ADD(seen, INTERVAL 9 DAY)"}),
    "no_column": ("pass", {"loaded_at_field": "missing"}),
    "opted_out": ("error", {"loaded_at_field": "seen", "freshness": None}),
    "never_error": (
        "error",
        {
            "loaded_at_field": "seen",
            "freshness": {"error_after": {"count": 9999999, "period": "day"}},
        },
    ),
}
VERDICTS = {
    ("OK", "warning"): "pass",
    ("STALE", "warning"): "warn",
    ("STALE", "critical"): "error",
    ("UNKNOWN", "warning"): "runtime error",
}


def load(rig, name, hours):
    """A table that was written just now, whose real rows are so many hours old."""
    then = f"TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL {hours} HOUR)"
    columns = f"{then} AS seen, DATETIME({then}) AS seen_utc, UNIX_SECONDS({then}) AS epoch"
    rig.warehouse.execute(
        f"CREATE TABLE acme.raw.{name} AS SELECT {columns}, {then} AS touched, 'real' AS kind "
        f"UNION ALL SELECT {columns}, CURRENT_TIMESTAMP(), 'heartbeat'",
        "acme",
    )


def make_sources(rig):
    rig.warehouse.add_dataset("acme.raw")
    configs = {}
    for verdict, hours in HOURS.items():
        for way, config in WAYS.items():
            configs[name := f"{way}_{verdict}"] = config
            if way == "view":
                sql = f"CREATE VIEW acme.raw.{name} AS SELECT * FROM acme.raw.column_{verdict}"
                rig.warehouse.execute(sql, "acme")
            else:
                load(rig, name, hours)
        configs[f"metadata_{verdict}"] = {}
        rig.write(f"acme.raw.metadata_{verdict}", ago=f"{hours}h")
    for name, (age, config) in ODD.items():
        load(rig, name, HOURS[age])
        configs[name] = config
    tables = [{"name": name, "config": config} for name, config in configs.items()]
    source = {"name": "raw", "config": {"freshness": LIMITS}, "tables": tables}
    (rig.directory / "models").mkdir()
    for path, document in {
        "dbt_project.yml": {"name": "shop", "profile": "shop"},
        "profiles.yml": dbt.profile("shop", "acme", rig.environment["BIGQUERY_EMULATOR_HOST"]),
        "models/sources.yml": {"version": 2, "sources": [source]},
    }.items():
        (rig.directory / path).write_text(json.dumps(document))


def test_both_give_the_same_verdicts_and_dbts_own_file_is_taken(rig, real_dbt):
    make_sources(rig)
    flags = ["--no-populate-cache", "--no-version-check", "--no-send-anonymous-usage-stats"]
    command = [real_dbt, "source", "freshness", "--profiles-dir", ".", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    path = rig.directory / "target/sources.json"
    assert path.exists(), done.stdout + done.stderr
    results = json.loads(path.read_text())["results"]
    theirs = {each["unique_id"].split(".")[-1]: each["status"] for each in results}
    assert "Error in source no_column" in done.stdout  # It is not always in the file.
    theirs["no_column"] = "runtime error"
    assert all(theirs[f"{way}_{each}"] == each for way in (*WAYS, "metadata") for each in HOURS)

    config = yaml.safe_load(rig.config.read_text())
    config |= {"timezone": "Asia/Tokyo", "lineage": {"dbt": "target/manifest.json"}}
    rig.config.write_text(json.dumps(config))
    ours = {
        row["table"].split(".")[-1]: VERDICTS[row["status"], row["tier"]]
        for row in rig.rows("scan")
        if row["check"] == "freshness"
    }
    assert ours == theirs

    rig.warehouse.deny("tables.getData", "acme.raw")
    assert rig.cli("ingest", "target/sources.json").exit_code == 0
    stale = {row["table"].split(".")[-1] for row in rig.rows("status") if row["status"] == "STALE"}
    assert stale == {name for name, verdict in theirs.items() if verdict in ("warn", "error")}
    assert len(rig.slack.messages) == 1
