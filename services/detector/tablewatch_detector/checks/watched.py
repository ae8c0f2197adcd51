"""A table as the checks see it, and whether it is one to judge."""

from datetime import timedelta
from functools import partial

from tablewatch.config import Policy
from tablewatch.config.keys.freshness import NewestRow
from tablewatch.copying import record
from tablewatch.messages.findings import Finding, Status
from tablewatch.names import TableName
from tablewatch_detector.observations import TableObservation
from tablewatch_detector.state.profile import Profile

_DORMANT_AFTER = timedelta(days=30)
_DORMANT_INTERVALS = 3
_SCRATCH_LIFE = timedelta(days=7)


@record()
class WatchedTable:
    """One table as the checks see it."""

    name: TableName
    policy: Policy
    before: Profile | None
    profile: Profile
    observation: TableObservation | None
    """None when the table is missing, or hidden in an unreadable project or dataset."""
    problem: str | None = None
    """Why its freshness cannot be checked in this scan."""
    errors: tuple[tuple[str, str], ...] = ()
    """Each check that raised an error on it in this scan, and the reason."""

    @property
    def finding(self) -> partial[Finding]:
        """`Finding`, with the table's name, tier, owner and runbook filled in."""
        settings = self.policy.settings
        return partial(
            Finding,
            table=self.profile.table_name,
            tier=settings.tier,
            owner=settings.owner,
            runbook=settings.runbook,
        )


def is_dormant(silence: timedelta, interval: timedelta | None) -> bool:
    """Whether a table that is this silent when first seen was abandoned, and has not just died."""
    return silence > max(_DORMANT_AFTER, _DORMANT_INTERVALS * (interval or timedelta(0)))


def is_asked_for(policy: Policy) -> bool:
    """Whether a rule names the table exactly or sets its freshness."""
    return policy.named or "freshness" in policy.origins


def is_judged(profile: Profile, policy: Policy) -> bool:
    """Whether the table's freshness is checked at all."""
    rule = policy.settings.freshness
    if isinstance(rule, NewestRow):
        return True
    if rule == "off" or not profile.kind.is_written:
        return False
    return not is_scratch(profile, policy)


def is_relied_on(profile: Profile, policy: Policy) -> bool:
    """Whether the table is more than scratch work, a dated copy or something edited by hand."""
    return not (profile.exemption or is_scratch(profile, policy))


def is_scratch(profile: Profile, policy: Policy) -> bool:
    """Whether the table is set to expire, and nothing shows that anybody relies on it."""
    if not profile.expiring or is_asked_for(policy):
        return False
    # Some datasets give every table an expiry. One that has kept a rhythm is not scratch work.
    writes = profile.history.writes if profile.usual_seconds else ()
    return not writes or writes[-1] - writes[0] < _SCRATCH_LIFE


def reports_deletion(profile: Profile) -> bool:
    """Whether the table's deletion is reported: it was live, or it has an incident to end."""
    if profile.gone_at or profile.status is Status.STALE or profile.has_open_problem:
        return True
    # Google Analytics deletes each intraday shard once the day's own shard is complete.
    temporary = profile.expiring or profile.exemption or profile.table_name.endswith("_intraday_*")
    return profile.status is Status.OK and not temporary


def deletion_accepted(profile: Profile) -> bool:
    """Whether the table is gone, and that has been accepted."""
    return profile.gone_at is not None and profile.status is Status.OK
