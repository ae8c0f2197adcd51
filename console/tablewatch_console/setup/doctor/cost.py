"""What the doctor's queries of the regional views billed, and the month that implies."""

from datetime import timedelta

from tablewatch.config import Config
from tablewatch.service.doctor import DoctorLine, ok, skipped, warning
from tablewatch.times import describe_duration
from tablewatch_detector.api import DOLLARS_PER_TIB, QueryCosts, size


def cost_line(costs: QueryCosts, config: Config) -> DoctorLine:
    """What the queries so far billed, and what scans that read the same would in a month."""
    if not (costs.storage or costs.jobs):
        return skipped("cost", "neither TABLE_STORAGE nor job history could be read")
    month = costs.bytes_in(timedelta(days=30))
    detail = (
        f"doctor's queries of TABLE_STORAGE and job history billed "
        f"{size(sum(costs.storage) + sum(costs.jobs))}; a scan every "
        f"{describe_duration(config.scan_every)} would bill {size(month)} for them in 30 days, "
        f"${month / 2**40 * DOLLARS_PER_TIB:,.2f} at ${DOLLARS_PER_TIB} per TiB; "
        "schemas, checks and the state come on top"
    )
    if max(costs.jobs, default=0) > config.job_history_max_bytes:
        fix = "raise `job_history_max_bytes`, or scans will do without job history"
        return warning("cost", detail, fix)
    return ok("cost", detail)
