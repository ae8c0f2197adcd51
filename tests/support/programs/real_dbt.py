"""Real dbt, installed on first use into an environment of its own, and a profile for a stand-in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PACKAGES = ("dbt-core==1.10.23", "dbt-bigquery==1.10.3")


@pytest.fixture(scope="session")
def real_dbt():
    """The path of the `dbt` program: that of the environment in DBT_VENV, else our own."""
    if named := os.environ.get("DBT_VENV"):
        return Path(named) / "bin/dbt"
    environment = ROOT / ".tools/dbt"
    installed = environment / "installed"
    if not installed.exists() or installed.read_text() != " ".join(PACKAGES):
        uv = shutil.which(ROOT / ".tools/bin/uv") or shutil.which("uv")
        if uv is None:
            pytest.skip("uv is needed to install dbt: run `make setup`")
        # Only wheels, since some of dbt's source packages download more as they build.
        install = ["pip", "install", "--only-binary", ":all:", "--compile-bytecode", *PACKAGES]
        for arguments, python in (
            (["venv", "--clear", environment], sys.executable),
            (install, environment / "bin/python"),
        ):
            command = [uv, *arguments, "--no-config", "--python", python]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, f"dbt could not be installed: {done.stderr[-2000:]}"
        installed.write_text(" ".join(PACKAGES))
    return environment / "bin/dbt"


def profile(name, project, url):
    """The content of a profiles.yml that reaches the BigQuery stand-in at `url`."""
    output = {"type": "bigquery", "project": project, "dataset": "dbt", "location": "US"}
    output |= {"method": "oauth-secrets", "token": "none", "api_endpoint": url, "token_uri": url}
    output |= {"threads": 4, "job_retries": 0}
    return {name: {"target": "local", "outputs": {"local": output}}}
