from datetime import timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch.times import utc_now
from tablewatch_detector.state.detector import JobProgress
from tablewatch_detector.warehouse.lineage.jobs import read_jobs

NOW = utc_now()
HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    ("unread_before", "expected"),
    [
        (None, {"long", "late", "temporary"}),
        (NOW - 9 * HOUR, {"long", "late", "temporary", "seen"}),
    ],
)
def test_a_reading_leaves_out_only_the_jobs_that_the_last_one_saw(
    state_warehouse, unread_before, expected
):
    def job(source, destination, created, ended):
        state_warehouse.record_job(
            "ops",
            created=NOW - created * HOUR,
            ended=NOW - ended * HOUR,
            destination=f"ops.{destination}",
            referenced=[f"ops.{source}"],
        )

    job("d.seen", "d.out", 4, 4)
    job("d.long", "d.out", 5, 0.5)
    job("d.late", "d.out", 1.5, 1.5)
    job("d.temporary", "_script1.t", 4, 4)
    job("_script1.t", "d.out", 0.2, 0.2)
    last, progress = {"ops/US": NOW - HOUR}, {"ops/US": JobProgress(unread_before=unread_before)}
    found = read_jobs(connect("ops"), [("ops", "US")], last, None, NOW, Budget(), progress)
    assert {hop.upstream.removeprefix("ops.d.") for hop in found.hops} == expected
