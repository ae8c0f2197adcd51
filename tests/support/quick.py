"""`pytest --quick` leaves out the tests that use the BigQuery stand-in or another program.

Those marked `slow` are known beforehand. The rest are stopped as they start either one, so no list
of tests has to be kept.
"""

import subprocess

import pytest

from tablewatch_sandbox.bigquery.state import State

# Java, the browser and Google's SQL analyzer; and simulations, whole stories and Terraform.
_SLOW_FIXTURES = {"pubsub_emulator", "chromium", "analyzer"}
_SLOW_FOLDERS = {"simulation", "e2e", "benchmarks", "infra", "live"}
_LEFT_OUT = "left out by --quick"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=__doc__.splitlines()[0])


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs Java, a browser or a simulation")


def pytest_itemcollected(item):
    folder = item.path.relative_to(item.config.rootpath / "tests").parts[0]
    if folder in _SLOW_FOLDERS or _SLOW_FIXTURES & set(item.fixturenames):
        item.add_marker("slow")
    if item.config.option.quick and item.get_closest_marker("slow"):
        item.add_marker(pytest.mark.skip(reason=_LEFT_OUT))


@pytest.fixture(scope="session", autouse=True)
def _stop_slow_tests(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        for slow in (State, subprocess.Popen) if pytestconfig.option.quick else ():
            patch.setattr(slow, "__init__", lambda *_, **__: pytest.skip(_LEFT_OUT))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.skipped and call.excinfo and str(call.excinfo.value) == _LEFT_OUT:
        report.left_out = True
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report):
    """Count them apart from real skips, and print no letter for each."""
    return ("left out", "", "LEFT OUT") if hasattr(report, "left_out") else None
