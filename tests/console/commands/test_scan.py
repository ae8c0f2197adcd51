import os

import pytest


def tables(rig, *arguments):
    return [row["table"] for row in rig.rows("scan", *arguments) if row["check"] == "freshness"]


def test_scan_needs_no_config_lists_the_worst_first_and_leaves_no_trace(rig):
    rig.config.unlink()
    rig.write("acme.a.fresh")
    rig.write("acme.a.quiet", "3d")
    rig.write("acme.z.vital", "3d", labels={"tablewatch_tier": "critical"})
    result = rig.cli("scan", "acme")
    assert result.exit_code == 1
    assert "3 tables: 2 stale" in result.stderr
    assert tables(rig, "acme") == ["acme.z.vital", "acme.a.quiet", "acme.a.fresh"]
    assert (list(rig.directory.iterdir()), rig.slack.calls) == ([], [])


def test_patterns_replace_watch_and_the_rules_still_apply(rig):
    rig.config.write_text(
        "watch: acme\nignore: acme.old\n"
        "rules: [{match: acme.a, freshness: 1h}, {match: acme.b, tier: info}]"
    )
    for table in ("acme.a.t", "acme.b.t", "acme.old.t", "other.b.t"):
        rig.write(table, "2h")
    assert rig.cli("scan", "acme.a").exit_code == 1
    healthy = rig.cli("scan", "acme.b")
    assert (healthy.exit_code, "matches no" in healthy.stderr) == (0, False)
    assert tables(rig, "other") == ["other.b.t"]
    assert tables(rig, "*.b") == ["acme.b.t"]
    assert tables(rig, "acme.old") == ["acme.old.t"]


def test_a_pattern_that_matches_nothing_is_not_healthy(rig):
    rig.write("acme.sales.orders")
    result = rig.cli("scan", "acme.sales.order")
    assert result.exit_code == 3
    assert "did you mean 'acme.sales.orders'" in result.stderr
    assert "tablewatch.yaml" not in result.output + rig.cli("scan", "nope").output


def test_lasting_blindness_is_unchecked_rather_than_a_problem(rig):
    rig.write("acme.open.t")
    rig.write("acme.shut.t")
    rig.warehouse.deny("bigquery.tables.list", "acme.shut")
    rig.pipeline().tick()
    assert ("access", "FAILING") in [(r["check"], r["status"]) for r in rig.rows("scan")]
    assert rig.cli("scan").exit_code == 3


def test_a_disabled_api_says_how_to_enable_it(rig):
    rig.warehouse.disabled_projects.add("acme")
    result = rig.cli("scan")
    assert (result.exit_code, "gcloud services enable" in result.output) == (3, True)


@pytest.mark.parametrize("arguments", [(), ("acme", "--config", "missing.yaml"), ("a.b.c.d",)])
def test_nothing_to_scan_a_missing_named_config_and_a_bad_pattern_are_bad_usage(rig, arguments):
    rig.config.unlink()
    assert rig.cli("scan", *arguments).exit_code == 2


def test_scan_loads_no_library_or_service_that_it_does_not_use(rig):
    rig.write("acme.sales.orders")
    process = rig.spawn("scan", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert "google.cloud.bigquery" in loaded
    assert not loaded & {
        *("sqlglot", "rich", "jinja2", "flask", "slack_sdk"),
        *("google.pubsub_v1", "google.cloud.storage"),
        *("tablewatch_notifier", "tablewatch_statuslog", "tablewatch_dashboard"),
    }
