from playwright.sync_api import expect

from tablewatch_console.demo import company
from tablewatch_console.demo.chapters import report


def test_the_demos_last_chapter_ends_in_a_report_of_its_outage(browse, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MONITOR_DOWN", range(company.DAYS - 4))  # Four scans, not 86.
    report.play_into(tmp_path)
    page = browse((tmp_path / "report.html").as_uri())
    first = page.locator(".group").first
    expect(first.locator(".name").first).to_have_text("acme-prod.raw.payments")
    assert set(first.locator(".downstream .leaf").all_inner_texts()) == {"ledger", "revenue_daily"}
    expect(first.locator(".triage")).to_contain_text("Did it fail? Yes")
