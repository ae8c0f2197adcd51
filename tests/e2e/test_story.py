import os
import tempfile

import pytest
import requests

from tablewatch_console.demo import warehouse
from tablewatch_console.demo.chapters import alert, report
from tablewatch_console.demo.session import DemoFailed
from tablewatch_console.demo.startup import start_demo


def test_the_demo_ignores_the_users_settings_and_leaves_nothing_behind(rig):
    own = {"TABLEWATCH_STATE": "mine.db", "TMPDIR": str(rig.directory)}
    process = rig.spawn("demo", "--keep", "--no-report", env=os.environ | own)
    told = ""
    for line in process.stdout:
        told += line
        if "until Ctrl-C" in line:
            break
    for words in ("stand-ins", "have stopped loading", "nothing is sent", " recovered"):
        assert words in told
    assert "acme-prod.finance.ledger" in requests.get(told.split()[-1], timeout=30).text
    process.terminate()
    assert process.wait(30) == 0
    assert (rig.slack.calls, rig.warehouse.usage.requests) == ([], 0)
    assert list(rig.directory.iterdir()) == [rig.config]


def test_the_demo_fails_if_its_story_does_not_happen():
    with start_demo(warehouse.CONFIG, services=False) as demo:
        warehouse.play(demo)
        demo.slack.revoked = True
        with pytest.raises(DemoFailed, match="one alert"):
            alert.play(demo)


def test_a_demo_that_is_stopped_early_ends_its_second_process_and_leaves_nothing(rig):
    process = rig.spawn("demo", env=os.environ | {"TMPDIR": str(rig.directory)})
    assert any("nothing is sent" in line for line in process.stdout)
    process.terminate()
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert list(rig.directory.iterdir()) == [rig.config]


def test_the_demo_fails_if_its_second_process_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with (
        report.in_background(tmp_path / "report.html") as history,
        start_demo(warehouse.CONFIG, services=False) as demo,
    ):
        history.process.kill()
        with pytest.raises(DemoFailed, match="stopped before their end"):
            history.show(demo)
    assert list(tmp_path.iterdir()) == []


def test_the_whole_demo_ends_with_its_report(rig):
    process = rig.spawn("demo")
    told, errors = process.communicate(timeout=600)
    assert (process.returncode, errors) == (0, "")
    assert "86 scans found" in told
    assert "acme-prod" in (rig.directory / "tablewatch-demo-report.html").read_text()
