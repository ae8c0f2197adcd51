import json
import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
import yaml

from tablewatch_console.incidents.suggestions.checks import for_wrong_total
from tablewatch_console.incidents.suggestions.metrics import TotalMetric
from tests.console.incidents.rig import BOARD, RAW, REVENUE


@pytest.fixture
def reported(shop):
    def report(*options, days=10):
        shop.trade(days)
        shop.build(doubling=2)
        shop.scan()
        return shop.report(*options)

    return report


def suggested(shop, *arguments):
    text = shop.rig.cli("incident", "rule", *arguments).stdout
    return text, yaml.safe_load(text)


def test_a_wrong_number_gets_bounds_from_the_days_before_and_its_source(shop, reported, analyzer):
    text, config = suggested(shop, reported("--column", "amount"))
    (entry,) = config["checks"]
    assert entry["daily_bounds"] == {"metric": "SUM(`amount`)", "min": 800, "max": 1270}
    assert entry["reconcile"]["source"] == RAW
    assert f"this fails on {shop.day(2)}." in text
    tables = dict.fromkeys((RAW, REVENUE), (("day", "DATE"), ("amount", "INT64")))
    queries = [each.sql for each in shop.rig.warehouse.statements if "AS figure" in each.sql]
    assert len(queries) == 2
    for sql in queries:
        analyzer.check(sql, None, tables)


def test_a_rule_that_would_not_have_caught_it_says_so(shop, reported):
    text, _ = suggested(shop, reported())  # The count of rows is right.
    assert "this passes on the reported days" in text


def test_without_history_the_bounds_rest_on_the_expected_figure(shop, reported):
    incident = reported("--column", "amount", days=2)
    assert "Give --expected" in shop.ok("incident", "rule", incident)
    _, config = suggested(shop, incident, "--expected", "about 1.5k")
    assert config["checks"][0]["daily_bounds"]["min"] == 1200


def test_a_mistyped_column_gets_the_nearest(shop, reported):
    assert "did you mean 'amount'" in shop.refused(
        "incident", "rule", reported(), "--column", "amont"
    )


def test_a_stale_table_gets_a_limit_from_its_own_writes(shop, rig):
    rig.config.write_text("watch: acme\nrules: [{match: acme, freshness: 2d}]\n")
    for _ in range(6):
        rig.write(RAW)
        rig.cli("run", "--once")
        rig.clock.sleep(timedelta(hours=4).total_seconds())
    rig.clock.advance("2d")
    rig.cli("run", "--once")
    text, config = suggested(shop, "orders")
    (rule,) = config["rules"]
    assert (rule["match"], rule["tier"]) == (RAW, "critical")
    assert rule["freshness"] == "5h"  # A fifth over the longest gap, rounded up.
    assert "add the entry to that list" in text


def test_a_shorter_limit_keeps_the_rest_of_the_tables_freshness(shop, rig):
    rule = "{match: acme, freshness: {within: 2d, critical_after: 1d}}"
    rig.config.write_text(f"watch: acme\nrules: [{rule}]\n")
    for wait in ("4h", "4h", "4h", "4h", "50h"):
        rig.write(RAW)
        rig.cli("run", "--once")
        rig.clock.advance(wait)
    rig.cli("run", "--once")
    (rule,) = suggested(shop, "orders")[1]["rules"]
    assert rule["freshness"] == {"within": "5h", "critical_after": "1d"}


def test_a_noisy_table_gets_the_same_rule_as_on_the_dashboard(shop, rig):
    rig.config.write_text("watch: acme\nrules: [{match: acme, freshness: 6h}]\n")
    for _ in range(3):
        rig.write(RAW)
        rig.cli("run", "--once")
        rig.clock.advance("450m")
        rig.cli("run", "--once")
    page = rig.cli("report", "--output", "-").stdout
    (line,) = re.findall(r'"- \{match: .*?\}"', page)
    text, config = suggested(shop, "orders")
    assert (
        config["rules"] == yaml.safe_load(json.loads(line)) == [{"match": RAW, "freshness": "8h"}]
    )
    assert "If they were real faults" in text


def test_a_total_without_dates_gets_a_query_that_fails_until_it_is_repaired(shop, rig, reported):
    reported()
    claim = "--column", "total", "--claim", "too high"
    shop.ok("incident", "open", "board", "--from", "today", *claim)
    assert "Give --expected" in shop.ok("incident", "rule", "board")
    text, _ = suggested(shop, "board", "--expected", "€10,270")
    assert "which gives 11,290, this fails." in text
    shop.configure(text)
    assert rig.cli("scan", "--checks", BOARD).exit_code == 1
    shop.build()
    shop.ok("scan", "--checks", BOARD)


@pytest.mark.parametrize(
    ("expected", "figure"),
    [
        ("240,000.", "240,000"),
        ("about $1,234.50", "1,234.5"),
        ("2 Million", "2,000,000"),
        ("1.2bn", "1,200,000,000"),
        *((text, None) for text in ("240.000", "1.234,56", "1 234", "1e6", "up 5%", "more")),
    ],
)
def test_an_expected_figure_is_read_rightly_or_asked_for_again(expected, figure):
    case = SimpleNamespace(id="1", table=BOARD)
    remark = for_wrong_total(case, expected, TotalMetric("COUNT(*)", "SELECT 1", 1)).remarks[0]
    assert (f"COUNT(*) of {figure};" if figure else "Give --expected") in remark


def test_it_claims_nothing_for_days_that_it_does_not_read(shop, reported):
    assert "does not reach back" not in suggested(shop, reported())[0]
    assert f"does not reach back to {shop.day(7)}" in suggested(shop, shop.report(back=7))[0]
    text, _ = suggested(shop, shop.report(back=0))
    assert ("was not tried" in text, "this passes" in text) == (True, False)
