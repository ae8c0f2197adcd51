"""What a destination knows of an incident once a message has arrived."""

from datetime import datetime

from tablewatch.copying import replace
from tablewatch_notifier.state.tables import Claim, Delivery, Notified
from tablewatch_notifier.summary import Form, News


def after_delivery(
    was: Notified | None, claim: Claim, delivery: Delivery, reference: str | None, now: datetime
) -> Notified:
    """`reference` names the message that arrived, if its channel has threads."""
    heard = was or Notified(tier=claim.tier, at=now, flapping=claim.news is News.FLAPPING)
    match claim.news:
        case News.STRUCK:
            return replace(heard, struck=True)
        case News.ANSWERED:
            # The incident may have moved to another alert while the edit was on its way.
            return (
                replace(heard, responses=claim.responses)
                if heard.thread == delivery.thread
                else heard
            )
        case News.EVIDENCE:
            return replace(heard, evidence_due=False)
        case News.ENDED:
            return replace(heard, ended=True, at=now)
    here = reference if delivery.form is Form.ALERT else delivery.thread
    if claim.news is News.ALONE or heard.thread is None:
        heard = replace(
            heard, thread=here, responses=claim.responses if delivery.form is Form.ALERT else ()
        )
    if claim.news is News.ADVISED:
        return replace(heard, advice=claim.advice, advised_only=was is None or was.advised_only)
    if claim.news.has_evidence:
        heard = replace(heard, evidence_due=claim.long_evidence and heard.thread is not None)
    return replace(
        heard,
        tier=claim.tier,
        at=now,
        since=claim.since,
        joined=claim.news is News.JOINED,
        advised_only=False,
        reminders=heard.reminders + 1 if claim.news is News.REMINDER else 0,
    )
