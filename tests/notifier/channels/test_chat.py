"""Microsoft Teams and Google Chat."""

import json

import pytest

from tests.support.servers.receiver import Receiver
from tests.support.stages import found, fresh, stale

MOST_BYTES = {"teams": 28_000, "google_chat": 32_000}
MARKUP = '<users/all> <a href="https://example.com">x</a> [y](https://example.com) **z**'


@pytest.fixture(params=MOST_BYTES)
def chat(request, stages, monkeypatch):
    with Receiver() as receiver:
        receiver.key = request.param
        monkeypatch.setenv("CHAT_URL", f"{receiver.url}/hook?token=s3cret-token")
        stages.configure(f"routes: [{{{request.param}: CHAT_URL}}]")
        yield receiver


def texts(chat):
    return [json.dumps(each.json, ensure_ascii=False) for each in chat.requests]


def test_people_there_get_one_summary_a_scan_reminders_and_the_recovery(stages, chat):
    stages.scan(stale("a", "critical", runbook="https://example.com/r"), stale("b"))
    stages.wake(hours=4)
    stages.scan(fresh("a", stages.now), stale("b"))
    alert, reminder, recovery = texts(chat)
    assert "a and b have stopped loading" in alert
    assert '"url": "https://example.com/r"' in alert
    assert "Still open: a has stopped loading" in reminder
    assert "a recovered" in recovery


def test_five_hundred_long_names_fit_with_the_rest_counted(stages, chat):
    stages.scan(*(stale(f"{'語' * 330}{n:03}") for n in range(500)))
    (request,) = chat.requests
    assert len(request.body) < MOST_BYTES[chat.key]
    assert f"and {500 - texts(chat)[0].count('Silent for')} more: " in texts(chat)[0]


def test_markup_stays_text(stages, chat):
    stages.scan(found("a", "FAILING", check="sql", headline=MARKUP, reason=MARKUP, evidence=MARKUP))
    if chat.key == "teams":  # Only a TextBlock or a FactSet reads Markdown.
        assert 'TextBlock"' not in texts(chat)[0].replace("RichTextBlock", "")
        assert "FactSet" not in texts(chat)[0]
    else:
        assert "<users/all>" not in texts(chat)[0]
        assert "<a href" not in texts(chat)[0]
    assert "users/all" in texts(chat)[0]


def test_a_refusal_is_pending_without_the_url_and_sent_once_it_works(stages, chat):
    chat.answer(429, headers={"Retry-After": "120"})
    stages.scan(stale("a"))
    (pending,) = stages.health().pending
    assert pending.destination == f"{chat.key}:CHAT_URL"
    assert "s3cret" not in pending.error
    stages.wake(minutes=5)
    assert (len(chat.requests), stages.health().pending) == (2, ())
