"""Large writes that are no fault: backfills, and busy days that nobody declared."""

from datetime import timedelta

import pytest

from tablewatch_detector.checks.volume.rises import excuse
from tablewatch_detector.lineage import Graph
from tests.detector.checks.volume.rig import Table, growing, rebuilt, sharded

SOURCES = ("p.shop.orders", "p.web.events", "p.help.tickets")
MART = "p.marts.orders"


class Warehouse:
    """Tables that each gain about 1,000 rows a day. The mart is made from the first source."""

    def __init__(self, links=((SOURCES[0], MART),), quiet=0):
        self.tables = {name: growing() for name in (*SOURCES, MART)}
        self.graph = Graph(links)
        self.quiet = dict.fromkeys(map("p.d.t{}".format, range(quiet)), growing().baseline)

    def day(self, *rows):
        """Load each table in turn, and return those that fail."""
        for table, added in zip(self.tables.values(), rows, strict=False):
            table.add(added)
        return self.scan()

    def scan(self):
        baselines = {name: table.baseline for name, table in self.tables.items()} | self.quiet
        now = max(table.at for table in self.tables.values())
        critical = [name for name, t in self.tables.items() if t.settings.tier == "critical"]
        for name, baseline in excuse(baselines, lambda: self.graph, now, critical).items():
            self.tables[name].baseline = baseline
        return [name for name, table in self.tables.items() if table.found().status != "OK"]


def test_a_sale_passes_and_leaves_the_bands_as_they_were():
    warehouse = Warehouse()
    assert [warehouse.day(*[3000] * 4) for _ in range(4)] == [[]] * 4
    found = warehouse.tables[MART].found()
    assert (found.accepted, found.reason.endswith("taken as a busy day")) == (True, True)
    assert [warehouse.day(*[1000] * 4) for _ in range(2)] == [[], []]
    assert warehouse.day(2000, 1000, 1000, 1000) == [SOURCES[0]]


def test_a_sale_hides_neither_a_short_load_nor_a_doubled_table():
    warehouse = Warehouse()
    assert warehouse.day(*[3000] * 4) == []
    assert warehouse.day(100, 3000, 3000, warehouse.tables[MART].rows) == [SOURCES[0], MART]


def test_a_sale_may_triple_a_shard_but_not_a_rebuilt_table():
    warehouse = Warehouse()
    shards = warehouse.tables["p.analytics.events_*"] = sharded()
    stock = warehouse.tables["p.erp.stock"] = rebuilt()
    shards.shard(3000)
    stock.hold(3000)
    assert warehouse.day(*[3000] * 4) == ["p.erp.stock"]


@pytest.mark.parametrize(
    ("given", "rows"),
    [
        pytest.param({}, 2000, id="every job ran twice"),
        pytest.param({}, 60_000, id="more than any sale"),
        pytest.param({"links": ()}, 3000, id="no lineage"),
        pytest.param({"links": [("p.raw.a", s) for s in (*SOURCES, MART)]}, 3000, id="one source"),
        pytest.param({"quiet": 100}, 3000, id="a few of many"),
    ],
)
def test_rises_that_may_be_faults_make_no_busy_day(given, rows):
    assert Warehouse(**given).day(*[rows] * 4) == [*SOURCES, MART]


def test_a_shared_rise_that_lasts_becomes_the_new_level():
    warehouse = Warehouse()
    assert not any(warehouse.day(*[3000] * 4) for _ in range(20))
    assert warehouse.day(1000, 3000, 3000, 3000) == [SOURCES[0]]


def test_a_backfill_passes_and_so_does_one_rise_of_what_is_made_from_it():
    warehouse = Warehouse()
    source, other, _, mart = warehouse.tables.values()
    assert source.add(30_000, hours=8).reason.endswith("taken as a backfill")
    mart.add(31_000)
    other.add(31_000)
    assert warehouse.scan() == [SOURCES[1]]
    mart.add(5000, hours=19)
    assert warehouse.scan() == [SOURCES[1], MART]


@pytest.mark.parametrize(("rows", "hours"), [(30_000, 24), (2000, 8), (128_000, 8)])
def test_a_load_that_is_due_or_doubled_or_the_whole_table_again_is_no_backfill(rows, hours):
    assert growing().add(rows, hours).status == "FAILING"


def test_a_table_without_a_schedule_has_no_backfills():
    table = Table()
    table.usually(lambda rows: table.add(rows, table.random.choice((2, 9, 30, 50))), 1000, 40)
    table.at += timedelta(minutes=1)
    assert table.add(30_000, hours=2).status == "FAILING"


def test_a_sale_excuses_a_critical_or_rebuilt_table_only_if_its_source_was_busy():
    links = [(SOURCES[0], MART), (SOURCES[0], "p.finance.revenue")]
    warehouse = Warehouse(links)
    for name in ("p.finance.revenue", "p.finance.ledger"):
        warehouse.tables[name] = growing(tier="critical")
    warehouse.tables["p.erp.stock"] = rebuilt()
    warehouse.tables["p.erp.stock"].hold(1750)
    assert warehouse.day(*[3000] * 6) == ["p.finance.ledger", "p.erp.stock"]


def test_a_sale_does_not_accept_a_far_larger_rise_that_is_open():
    warehouse = Warehouse()
    assert warehouse.day(1000, 1000, 1000, 90_000) == [MART]
    assert warehouse.day(*[3000] * 4) == [MART]


def test_jobs_that_all_ran_twice_make_no_busy_day_although_some_loads_vary():
    warehouse = Warehouse()
    warehouse.tables |= {f"p.more{n}.t": growing() for n in range(5)}
    assert len(warehouse.day(2300, 2300, 2300, *[2000] * 6)) == 9


def test_the_loads_of_an_outage_that_come_twice_make_no_busy_day():
    warehouse = Warehouse()
    for table in warehouse.tables.values():
        table.add(4000, hours=48)
    assert warehouse.scan() == [*SOURCES, MART]


def test_a_small_backfill_does_not_excuse_a_large_rise_downstream():
    warehouse = Warehouse()
    assert warehouse.tables[SOURCES[0]].add(3500, hours=8).status == "OK"
    warehouse.tables[MART].add(95_000)
    assert warehouse.scan() == [MART]


@pytest.mark.parametrize(
    "writes",
    [
        pytest.param([(30_000, 1)] * 3, id="a job in a loop"),
        pytest.param([(3, 10), (50_000, 14)], id="the scheduled load after a correction"),
        pytest.param([(3000, 72), (3500, 1)], id="the load after an outage, again"),
        pytest.param([(30_000, 8), (10, 16)], id="a short load after a backfill"),
    ],
)
def test_a_fault_is_not_taken_for_a_backfill_or_hidden_by_one(writes):
    table = growing()
    statuses = [table.add(*write).status for write in writes]
    assert statuses == [*["OK"] * (len(writes) - 1), "FAILING"]


def test_a_short_load_does_not_repair_a_doubled_one():
    table = growing()
    assert [table.add(rows).status for rows in (2000, 100)] == ["FAILING", "FAILING"]
