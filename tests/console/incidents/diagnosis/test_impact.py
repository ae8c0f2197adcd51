from itertools import pairwise

import pytest

from tests.console.incidents.diagnosis.rig import BOARD, RAW, REVENUE, add_manifest, feeds


@pytest.fixture
def chain(rig):
    rig.write(RAW)
    rig.write(REVENUE)
    rig.write(BOARD, labels={"tablewatch_tier": "critical", "tablewatch_owner": "finance"})
    feeds(rig, RAW, REVENUE)
    feeds(rig, REVENUE, BOARD)


def depths(rig, *arguments):
    return {row["table"]: row["depth"] for row in rig.rows("impact", *arguments)}


@pytest.mark.parametrize("scanned", [True, False])
def test_the_tree_has_tiers_owners_and_readers_with_or_without_a_scan(rig, chain, scanned):
    feeds(rig, BOARD, None, statement_type="SELECT", user_email="bi@example.com")
    if scanned:
        rig.cli("run", "--once")
    result = rig.cli("impact", "orders")
    assert result.stdout.splitlines() == [
        f"{RAW}  (warning)",
        f"└── {REVENUE}  (warning)",
        f"    └── {BOARD}  (critical; owner finance; read by bi@example.com)",
    ]
    assert "Downstream: 2 tables; 1 critical; owned by finance" in result.stderr
    assert (result.exit_code, (rig.directory / "tablewatch.db").exists()) == (0, scanned)


def test_each_table_is_listed_once_at_its_least_depth_even_in_a_cycle(rig, chain):
    assert depths(rig, RAW) == {REVENUE: 1, BOARD: 2}
    assert depths(rig, RAW, "--depth", "1") == {REVENUE: 1}
    feeds(rig, RAW, BOARD)
    feeds(rig, BOARD, RAW)
    assert depths(rig, RAW) == {REVENUE: 1, BOARD: 1}


def test_after_a_scan_it_asks_bigquery_only_with_now(rig, chain):
    rig.cli("run", "--once")
    feeds(rig, BOARD, "other.copies.board")
    requests = rig.warehouse.usage.requests
    assert depths(rig, BOARD) == {}
    assert rig.warehouse.usage.requests == requests
    (row,) = rig.rows("impact", BOARD, "--now")
    assert (row["table"], row["kind"]) == ("other.copies.board", "unwatched")


def test_a_manifest_gives_dashboards_and_owners(rig):
    add_manifest(rig)
    model, board = rig.rows("impact", RAW)
    assert (model["table"], model["owners"]) == (REVENUE, ["sales"])
    assert (board["kind"], board["depth"], board["owners"]) == ("dashboard", 2, ["finance"])
    drawn = rig.cli("impact", RAW).stdout
    assert "dashboard KPIs  (owner finance; https://bi.example.com/1)" in drawn
    assert rig.cli("impact", "idle").stdout == "acme.raw.idle  (unseen)\n"


def test_a_table_with_nothing_below_is_told_from_a_mistyped_one(rig):
    rig.write(RAW)
    assert "Nothing is known to be made from it" in rig.cli("impact", RAW).stderr
    result = rig.cli("impact", "acme.raw.ordres")
    assert (result.exit_code, f"did you mean {RAW!r}" in result.stderr) == (2, True)


@pytest.mark.parametrize(("scanned", "words"), [(False, "jobs.listAll"), (True, "jobs of acme")])
def test_unreadable_job_history_is_not_taken_for_an_empty_list(rig, chain, scanned, words):
    rig.warehouse.deny("jobs.listAll", "acme")
    if scanned:
        rig.cli("run", "--once")
    result = rig.cli("impact", RAW)
    assert (result.exit_code, words in result.stderr) == (3, True)


def test_a_file_of_the_wrong_kind_is_an_error_that_says_so(rig, chain):
    add_manifest(rig)
    (rig.directory / "manifest.json").write_text('{"projectConfig": {}}')
    result = rig.cli("impact", RAW)
    assert "is a Dataform compiled graph, not a dbt manifest" in result.stderr
    assert result.exit_code == 2
    assert "not a dbt manifest" in rig.cli("impact", "idle").stderr.splitlines()[-1]


def test_a_chain_deeper_than_the_stack_is_drawn(rig):
    rig.write(RAW)
    for source, table in pairwise([RAW, *(f"acme.steps.t{n}x" for n in range(1200))]):
        feeds(rig, source, table)
    lines = rig.cli("impact", RAW).stdout.splitlines()
    assert (len(lines), max(map(len, lines)) < 200) == (1201, True)


def test_a_name_cannot_move_the_cursor(rig, chain):
    feeds(rig, BOARD, None, statement_type="SELECT", user_email="a\x1b[2J\nb@example.com")
    assert "read by a [2J b@example.com" in rig.cli("impact", RAW).stdout


def test_a_short_name_means_the_watched_table_and_a_full_one_any(rig):
    rig.write(RAW)
    feeds(rig, "vendor.shop.orders", RAW)
    rig.cli("run", "--once")
    assert rig.cli("impact", "orders").stdout.startswith(RAW)
    assert rig.cli("impact", "vendor.shop.orders").stdout.startswith("vendor.shop.orders")
