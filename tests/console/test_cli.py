import re
import signal
import subprocess
import sys
import time

import click
import pytest
import requests

from tablewatch_console.cli import main
from tablewatch_console.commands import FOLDERS


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_help_imports_no_google_client():
    result = python(
        "import sys; from tablewatch_console.cli import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "print([m for m in sys.modules if m.startswith(('google.', 'grpc', 'duckdb'))])"
    )
    assert "history" in result.stdout
    assert result.stdout.splitlines()[-1] == "[]"


def test_the_demo_without_its_extra_says_what_to_install():
    result = python(
        "import sys; sys.modules['duckdb'] = None\n"
        "from tablewatch_console.cli import main; main(['demo'])"
    )
    assert (result.returncode, "`demo` extra" in result.stderr) == (2, True)


@pytest.mark.parametrize(("typed", "meant"), [("staus", "status"), ("config chek", "check")])
def test_a_mistyped_command_suggests_the_nearest(rig, typed, meant):
    assert f"did you mean {meant!r}" in rig.cli(*typed.split()).stderr


def test_a_missing_config_says_how_to_start(rig):
    rig.config.unlink()
    result = rig.cli("status")
    assert (result.exit_code, "tablewatch init" in result.stderr) == (2, True)


def test_missing_credentials_are_one_line(rig, monkeypatch):
    monkeypatch.delenv("BIGQUERY_EMULATOR_HOST")
    process = rig.spawn("scan")
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, "gcloud auth application-default login" in line) == (3, True)


def test_a_closed_pipe_ends_quietly(rig):
    process = rig.spawn("config", "schema")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)


def test_ctrl_c_during_a_scan_gives_no_traceback(rig):
    fault = rig.warehouse.faults.fail(503, times=None)
    process = rig.spawn("scan")
    while not fault.hits and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("Interrupted.\n", 130)


def test_the_sandbox_serves_an_empty_bigquery_and_a_taken_port_is_an_error(rig):
    process = rig.spawn("sandbox", "bigquery", "--port", "0")
    url = process.stdout.readline().strip().partition("=")[2]
    assert requests.get(f"{url}/bigquery/v2/projects/any/datasets", timeout=30).ok
    assert rig.cli("sandbox", "bigquery", "--port", url.rpartition(":")[2]).exit_code == 2
    process.terminate()
    assert process.wait(30) == 0


def test_help_groups_every_command_by_purpose_and_cuts_no_line(rig):
    text = rig.cli("--help").stdout.partition("Set up and try out:")[2]
    assert set(re.findall(r"^  (\w+)  ", text, re.MULTILINE)) == set(FOLDERS)
    assert text.index("Respond to an incident:") < text.index("  ack  ")
    assert "..." not in text


def test_the_help_of_every_group_lists_its_commands_and_cuts_no_line(rig):
    found = {name: main.get_command(click.Context(main), name) for name in FOLDERS}
    groups = {name: each for name, each in found.items() if isinstance(each, click.Group)}
    assert "incident" in groups
    for name, group in groups.items():
        text = rig.cli(name, "--help").stdout.partition("Commands:")[2]
        assert set(re.findall(r"^  ([\w-]+)  ", text, re.MULTILINE)) == set(group.commands), name
        assert "..." not in text, name
