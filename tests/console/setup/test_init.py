import re
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from tablewatch.config import parse_config
from tablewatch.times import utc_now
from tablewatch_console.cli import main
from tablewatch_sandbox.bigquery import Warehouse, create_app
from tablewatch_sandbox.serving import serve

FILE = Path("tablewatch.yaml")


@pytest.fixture
def warehouse(monkeypatch, tmp_path):
    warehouse = Warehouse()
    for dataset, tables in {"sales": 3, "devices": 1, "scratch_jo": 4}.items():
        warehouse.add_dataset(f"acme.{dataset}", "EU")
        for number in range(tables):
            warehouse.put_table(f"acme.{dataset}.t{number}")
    monkeypatch.chdir(tmp_path)
    with serve(create_app(warehouse)) as url:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", url)
        yield warehouse


def init(*words):
    return CliRunner().invoke(main, ["init", *words], catch_exceptions=False)


def test_the_config_is_short_and_watches_everything_without_running_a_query(warehouse):
    assert init("acme").exit_code == 0
    assert CliRunner().invoke(main, ["config", "check"]).exit_code == 0
    config = parse_config(FILE.read_bytes(), "f")
    assert ([str(p) for p in config.watch], config.ignore) == (["acme"], ())
    assert "8 tables in 3 datasets (EU)" in FILE.read_text()
    assert len(FILE.read_text().splitlines()) < 35
    assert warehouse.usage.jobs == 0


def test_init_scan_and_doctor_count_the_same_tables(warehouse):
    today = utc_now()
    for name in (
        *(f"sales.events_{today - timedelta(days):%Y%m%d}" for days in range(5)),  # One family.
        "sales.t0_20200101",  # A dated copy.
        "sales.t0__dbt_tmp",
        "dbt_jsmith.orders",
        "dbt_cloud_pr_1_2.orders",
    ):
        warehouse.put_table(f"acme.{name}")
    warehouse.put_table("acme.sales.a_view", kind="VIEW")
    warehouse.put_table("acme.sales.frozen", kind="SNAPSHOT")
    warehouse.execute(
        "CREATE TABLE sales.brief OPTIONS (expiration_timestamp = TIMESTAMP '2999-01-01') "
        "AS SELECT 1 AS n",
        "acme",
    )

    def count(*words):
        output = CliRunner().invoke(main, words, catch_exceptions=False).output
        return int(re.search(r"(\d+) tables(?::| in \d+ datasets)", output)[1])

    assert [count("init", "acme"), count("scan"), count("doctor")] == [13, 13, 13]
    unjudged = "No check applies to acme.sales.a_view, acme.sales.brief."
    assert unjudged in CliRunner().invoke(main, ["scan"]).stderr
    ignored = sum(map(int, re.findall(r"(?m)^#   - .*# (\d+) table", FILE.read_text())))
    FILE.write_text(re.sub(r'(?m)^# (?=ignore:|  - ")', "", FILE.read_text()))
    assert (ignored, count("scan"), count("doctor")) == (5, 8, 8)


def test_every_suggestion_is_valid_once_it_is_enabled(warehouse):
    init("acme")
    config = parse_config(re.sub(r"(?m)^# ", "", FILE.read_text()).encode(), "f")
    assert [str(pattern) for pattern in config.ignore] == ["acme.scratch_jo"]
    assert str(config.rules[0].match[0]) == "acme.sales.*"
    assert (config.state_location, len(config.routes)) == ("EU", 2)


def test_development_datasets_are_proposed_for_ignore(warehouse):
    development = ["analytics_dev", "dbt_jsmith", "dbt_jsmith_marts", "development"]
    for name in (*development, "dbt_prod", "dbt_marts", "dbt_cloud_pr_1_2"):
        warehouse.add_dataset(f"acme.{name}")
    init("acme")
    config = parse_config(re.sub(r"(?m)^# ", "", FILE.read_text()).encode(), "f")
    assert {pattern.parts[1] for pattern in config.ignore} == {*development, "scratch_jo"}


def test_pull_requests_are_proposed_as_one_pattern_that_covers_the_next(warehouse):
    for name in ("analytics_pr_41", "analytics_pr_42_marts"):
        warehouse.add_dataset(f"acme.{name}")
    init("acme")
    config = parse_config(re.sub(r"(?m)^# ", "", FILE.read_text()).encode(), "f")
    assert {pattern.parts[1] for pattern in config.ignore} == {"analytics_pr_*", "scratch_jo"}
    assert config.holidays


def test_many_scratch_datasets_do_not_make_the_file_long(warehouse):
    for number in range(30):
        warehouse.add_dataset(f"acme.tmp_{number}")
    init("acme")
    assert "So do 23 more" in FILE.read_text()


def test_a_file_is_replaced_only_by_force(warehouse):
    FILE.write_text("mine")
    refused = init("acme")
    assert (refused.exit_code, FILE.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert init("acme", "--force").exit_code == 0
    assert "watch:" in FILE.read_text()


def test_a_project_that_cannot_be_listed_leaves_the_old_file(warehouse):
    FILE.write_text("mine")
    warehouse.disabled_projects.add("acme")
    result = init("acme", "--force")
    assert (result.exit_code, FILE.read_text()) == (3, "mine")
    assert "gcloud services enable" in result.stderr


def test_an_unreadable_dataset_and_an_empty_project_are_pointed_out(warehouse):
    warehouse.deny("bigquery.tables.list", "acme.sales")
    result = init("acme", "example.com:empty")
    assert "warning: cannot list acme.sales" in result.stderr
    assert "example.com:empty: no datasets" in result.stderr
    assert len(parse_config(FILE.read_bytes(), "f").watch) == 2


def test_the_project_may_come_from_the_environment(warehouse, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")
    assert init("--config", "other.yaml").exit_code == 0
    assert '"acme"' in Path("other.yaml").read_text()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "name a project"),
        (["acme.sales"], "not one project's ID"),
        (["a b"], "not a project ID"),
        (["acme", "-c", "gs://bucket/t.yaml"], "writes a local file"),
        (["acme", "-c", "no/folder.yaml"], "cannot write no/folder.yaml"),
    ],
)
def test_bad_usage_is_named(warehouse, words, said):
    result = init(*words)
    assert result.exit_code == 2
    assert said in result.stderr
