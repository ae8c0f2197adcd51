from click.testing import CliRunner

from tablewatch_console.cli import main


def test_a_tick_with_no_deployment_says_how_to_scan_without_one(pubsub_emulator, monkeypatch):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", pubsub_emulator)
    result = CliRunner().invoke(main, ["tick", "--project", "nothing-here"])
    assert result.exit_code == 3
    assert "projects/nothing-here/topics/tablewatch-ticks" in result.stderr
    assert "tablewatch run --once" in result.stderr
