"""Rules for the whole suite: stay on loopback, be repeatable, and skip nothing in CI."""

import gc
import logging
import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.quick",
    "tests.support.programs.analyzer",
    "tests.support.programs.browser",
    "tests.support.servers.bucket",
    "tests.support.servers.dataform",
    "tests.support.programs.pubsub",
    "tests.support.rig",
    "tests.support.stages",
    "tests.support.stores",
    "tests.console.incidents.rig",
]

_OWN_PREFIXES = ("SLACK_", "TABLEWATCH_", "GOOGLE_", "GCLOUD_", "PAGERDUTY_")
_OWN_NAMES = (
    "SMTP_URL",
    "EMAIL_FROM",
    "K_SERVICE",
    "BIGQUERY_EMULATOR_HOST",
    "PUBSUB_EMULATOR_HOST",
    "STORAGE_EMULATOR_HOST",
    "DATAFORM_EMULATOR_HOST",
)
_OFFLINE = {
    "NO_GCE_CHECK": "true",
    "DO_NOT_TRACK": "1",
    "CHECKPOINT_DISABLE": "1",
    "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
}
# Before the plugins are loaded, because google-auth reads NO_GCE_CHECK as it is imported.
os.environ.update(_OFFLINE)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _log_levels():
    """Starting a service raises its packages' log levels, which must not reach the next test."""
    yield
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("tablewatch"):
            logging.getLogger(name).setLevel(logging.NOTSET)


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks all the imported modules.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """Collect garbage after each test, which closes its clients' connections, and seldom in it."""
    try:
        return (yield)
    finally:
        gc.collect(1)


def pytest_configure(config):
    gc.set_threshold(100_000, 20, 20)
    live = os.environ.get("TABLEWATCH_LIVE_PROJECT")
    for name in list(os.environ):
        if name.startswith(_OWN_PREFIXES) or name in _OWN_NAMES:
            del os.environ[name]
    for name in ("no_proxy", "NO_PROXY"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1,localhost"]))
    if live:
        os.environ["TABLEWATCH_LIVE_PROJECT"] = live
    else:
        # Hides the developer's own gcloud login from Application Default Credentials.
        os.environ["CLOUDSDK_CONFIG"] = str(config.rootpath / ".pytest_cache" / "gcloud")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def _fail_a_skip_in_ci(report):
    expected = hasattr(report, "wasxfail") or hasattr(report, "left_out")
    if os.environ.get("CI") and report.skipped and not expected:
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI. {report.longrepr[2]}"
    return report
