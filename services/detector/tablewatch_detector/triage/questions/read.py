"""Did it read what it should? Its inputs' freshness, and the bytes read against the usual."""

from tablewatch.messages.findings import Status
from tablewatch_detector.state.profile import Kind
from tablewatch_detector.triage.answers import (
    FormatTime,
    Reply,
    ReplyWithReason,
    input_phrase,
    more,
    usual_phrase,
    why_no_run,
)
from tablewatch_detector.triage.evidence import Evidence


def answer(evidence: Evidence, when: FormatTime) -> ReplyWithReason:
    """No for a broken input or an odd amount; yes only when every input is known to be fresh."""
    inputs, run, usual = evidence.inputs, evidence.run, evidence.usual_bytes
    lines = [input_phrase(each, when) for each in inputs]
    lines += more(len(inputs), evidence.input_count, "inputs")
    read, amount = run.bytes_read if run else None, []
    if read is not None:
        against = usual_phrase(usual, _size) if usual else "too few earlier runs to compare with"
        amount = [f"it read {_size(read)}; {against}"]
    # Inputs with problems are sorted first.
    if inputs and (inputs[0].odd_volume or (inputs[0].status and inputs[0].status.is_problem)):
        return ReplyWithReason(Reply.NO, lines[0], lines[1:] + amount)
    if usual and read is not None and not usual.is_near(read):
        return ReplyWithReason(Reply.NO, amount[0], lines)
    if inputs and inputs[0].status is not Status.OK:
        return ReplyWithReason(Reply.UNKNOWN, lines[0], lines[1:] + amount)
    if not run and evidence.kind is not Kind.VIEW:
        return ReplyWithReason(Reply.UNKNOWN, why_no_run(evidence), lines)
    if inputs:
        return ReplyWithReason(Reply.YES, "; ".join(["its inputs are fresh", *amount]), lines)
    if usual and read:
        return ReplyWithReason(Reply.YES, amount[0])
    return ReplyWithReason(Reply.UNKNOWN, "it has no known input in BigQuery", amount)


def _size(count: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 2**power:
            return f"{count / 2**power:,.1f} {unit}"
    return f"{count} B"
