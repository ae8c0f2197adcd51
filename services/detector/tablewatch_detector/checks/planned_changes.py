"""Accepts the changes that `tablewatch accept --for` announced, before a scan reports them."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from tablewatch.messages.commands import ACCEPTABLE_CHECKS, Accept
from tablewatch.messages.findings import FRESHNESS, Status
from tablewatch_detector.checks.check import Acceptance
from tablewatch_detector.state.profile import Profile


def accept_planned(
    profile: Profile, acceptances: Mapping[str, Acceptance], now: datetime
) -> Profile:
    """The profile after this scan's changes are accepted, as far as its plan covers them.

    Under freshness, that is only a table that is dropped or renamed. One that stops still alerts.
    """
    plan = profile.planned
    if plan is None:
        return profile
    command = Accept(id="planned", at=now, by=plan.by, table=profile.table_name)
    after = profile
    for check in plan.checks or ACCEPTABLE_CHECKS:
        if check == "values":  # It keeps the plan itself, since it judges a day once it is over.
            continue
        if check != FRESHNESS or profile.status is Status.GONE:
            after = acceptances[check].apply(after, command)
    if after != profile:
        after = replace(after, accepted_at=now, accepted_by=plan.by, accepted_because=plan.reason)
    # A change is seen only by the scan after it, and a deletion is confirmed by the one after that.
    is_unconfirmed = profile.unread_after or (profile.missing_since and not profile.gone_at)
    return replace(after, planned=None) if now > plan.until and not is_unconfirmed else after
