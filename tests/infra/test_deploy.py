"""`make deploy`, against programs that play gcloud and Terraform."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from infra import deploy
from tablewatch.config import parse_config
from tablewatch.errors import Unavailable

REPOSITORY = "europe-west1-docker.pkg.dev/acme-ops/tablewatch"
CONFIG = 'watch: [acme-prod]\nroutes:\n  - {slack: "#data-alerts"}\n'
TOKEN = "xoxb-made-up"
GRAPH = json.dumps({"tables": [{"target": {"database": "acme-prod", "schema": "s", "name": "t"}}]})
DEPLOYMENT = {
    "region": "europe-west1",
    "repository": REPOSITORY,
    "builder": "projects/acme-ops/serviceAccounts/builder@acme-ops.iam.gserviceaccount.com",
    "build_source": "gs://acme-ops-tablewatch-build/source",
    "config": "gs://acme-ops-tablewatch-config/tablewatch.yaml",
    "state": "bigquery://acme-ops/tablewatch",
    "secrets": {"SLACK_BOT_TOKEN": "tablewatch-slack-bot-token"},
    "scan_every_minutes": 60,
    "query_project": "acme-ops",
    "watched_projects": ["acme-prod"],
    "job_projects": [],
    "read_data_in": ["acme-prod.sales", "acme-raw"],
}
EMPTY = {
    "deployment": DEPLOYMENT,
    "addresses": [],
    "apis": [],
    "buckets": {},
    "foundation": False,
    "config": None,
    "files": {},
    "secrets": {},
    "images": [],
    "services": {},
    "ticks": 0,
    "build_errors": [],
    "build_log": [],
    "grants": [],
    "key_refused": False,
    "calls": [],
}
NAMES = ("detector", "statuslog", "notifier")
DEPLOYED = EMPTY | {
    "apis": ["storage.googleapis.com"],
    "buckets": {"acme-ops-tablewatch-terraform": "europe-west1"},
    "foundation": True,
    "config": "watch: [acme-old]",
    "secrets": {"tablewatch-slack-bot-token": "xoxb-in-use"},
    "images": [f"{REPOSITORY}/{name}:{tag}" for name in NAMES for tag in ("old", "new", "latest")],
    "services": {f"tablewatch-{name}": f"{REPOSITORY}/{name}:new" for name in NAMES}
    | {"tablewatch-detector-events": f"{REPOSITORY}/detector:new"},
}


class Checkout:
    """A copy of the deployment's files, and the project that the fake programs act on."""

    def __init__(self, root):
        self.root = root
        self.settings = root / "infra/example/terraform.tfvars"
        self.config = root / "tablewatch.yaml"

    @property
    def project(self):
        return json.loads((self.root / "project.json").read_text())

    def start_from(self, project):
        (self.root / "project.json").write_text(json.dumps(project))

    def make(self, *words):
        command = ["make", "--old-file=setup", f"BIN={Path(sys.executable).parent}", *words]
        return subprocess.run(
            command, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    checkout = Checkout(tmp_path)
    checkout.settings.parent.mkdir(parents=True)
    for name in ("Makefile", "infra/deploy.mk", "infra/deploy.py", "infra/agreement.py"):
        shutil.copy(deploy.ROOT / name, tmp_path / name)
    example = deploy.SETTINGS.with_suffix(".tfvars.example").read_text()
    checkout.settings.write_text(example.replace("us-central1", "europe-west1"))
    checkout.config.write_text(CONFIG)
    checkout.start_from(EMPTY)
    fake = Path(__file__).with_name("fake_program.py")
    for program in ("gcloud", "terraform"):
        install(tmp_path / "bin" / program, f'exec "{sys.executable}" -IS "{fake}" {program} "$@"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("FAKE_PROJECT", str(tmp_path / "project.json"))
    monkeypatch.setenv("SLACK_BOT_TOKEN", TOKEN)
    for inherited in ("MAKEFLAGS", "PROJECT"):
        monkeypatch.delenv(inherited, raising=False)
    return checkout


def install(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def releases(project):
    images = project["services"]
    assert images["tablewatch-detector-events"] == images["tablewatch-detector"]
    return [project["services"][f"tablewatch-{name}"].rpartition(":")[2] for name in NAMES]


def test_an_empty_project_ends_with_three_services_on_one_release_and_a_first_scan(checkout):
    done = checkout.make("deploy", "PROJECT=acme-ops")
    assert done.returncode == 0, done.stderr
    project = checkout.project
    [release] = set(releases(project))
    assert f"Release {release} is deployed" in done.stdout
    assert project["buckets"] == {"acme-ops-tablewatch-terraform": "europe-west1"}
    assert (project["config"], project["ticks"]) == (CONFIG, 1)
    assert project["secrets"] == {"tablewatch-slack-bot-token": TOKEN}
    assert TOKEN not in "".join([done.stdout, done.stderr, *project["calls"]])


def test_an_upgrade_keeps_the_secrets_and_ships_readers_before_writers(checkout):
    checkout.start_from(DEPLOYED)
    assert checkout.make("deploy", "PROJECT=acme-ops").returncode == 0
    project = checkout.project
    assert project["secrets"] == DEPLOYED["secrets"]
    assert "new" not in releases(project)
    updated = [call.split()[4] for call in project["calls"] if "run services update" in call]
    assert updated == [
        "tablewatch-notifier",
        "tablewatch-statuslog",
        "tablewatch-detector",
        "tablewatch-detector-events",
    ]


def test_shipping_one_service_changes_nothing_else(checkout):
    checkout.start_from(DEPLOYED)
    assert checkout.make("deploy-statuslog", "PROJECT=acme-ops").returncode == 0
    project = checkout.project
    assert [release == "new" for release in releases(project)] == [True, False, True]
    assert all("/statuslog:" in image for image in project["images"][len(DEPLOYED["images"]) :])
    assert project["config"] == DEPLOYED["config"]
    assert not any(" apply " in call for call in project["calls"])


def test_going_back_to_a_release_builds_nothing(checkout):
    checkout.start_from(DEPLOYED)
    assert checkout.make("deploy-detector", "PROJECT=acme-ops", "RELEASE=old").returncode == 0
    assert releases(checkout.project) == ["old", "new", "new"]
    assert checkout.project["images"] == DEPLOYED["images"]


def test_one_service_cannot_be_shipped_before_the_first_deployment(checkout):
    checkout.start_from(EMPTY | {"apis": ["storage.googleapis.com"]})
    done = checkout.make("deploy-notifier", "PROJECT=acme-ops")
    assert "run `make deploy PROJECT=acme-ops`" in done.stderr
    assert done.returncode != 0


def test_a_secret_without_a_value_stops_before_the_build_and_a_rerun_finishes(
    checkout, monkeypatch
):
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    assert "set SLACK_BOT_TOKEN" in checkout.make("deploy", "PROJECT=acme-ops").stderr
    assert checkout.project["images"] == []
    monkeypatch.setenv("SLACK_BOT_TOKEN", TOKEN)
    assert checkout.make("deploy", "PROJECT=acme-ops").returncode == 0


def test_a_failed_build_leaves_the_services_and_their_config_alone(checkout):
    checkout.start_from(DEPLOYED | {"build_errors": ["INVALID_ARGUMENT: bad source"]})
    done = checkout.make("deploy", "PROJECT=acme-ops")
    assert done.returncode != 0
    assert "INVALID_ARGUMENT: bad source" in done.stderr
    assert releases(checkout.project) == ["new"] * 3
    assert checkout.project["config"] == DEPLOYED["config"]


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (["early"] * 99 + ["Step 4/9", "no space left"], "early\nStep 4/9\nno space left\n"),
        ([], "gcloud beta builds log 0a1b2c3d-"),
        (None, "gcloud beta builds log 0a1b2c3d-"),
    ],
)
def test_a_failed_build_prints_the_end_of_its_log_or_how_to_get_it(checkout, capsys, log, said):
    checkout.start_from(DEPLOYED | {"build_errors": ["BUILD FAILURE: step 0"], "build_log": log})
    with pytest.raises(Unavailable, match="the build failed"):
        deploy.build("acme-ops", deploy.Deployment(**DEPLOYMENT), ["detector"], 0)
    assert said in capsys.readouterr().err


def test_a_build_whose_push_came_before_its_grant_is_tried_again(checkout):
    log = ['denied: Permission "artifactregistry.repositories.uploadArtifacts" denied on resource']
    checkout.start_from(DEPLOYED | {"build_errors": ["BUILD FAILURE: step 0"], "build_log": log})
    release = deploy.build("acme-ops", deploy.Deployment(**DEPLOYMENT), ["detector"], 0)
    assert f"{REPOSITORY}/detector:{release}" in checkout.project["images"]


def test_a_platform_team_gets_its_grants_before_anything_needs_them(checkout):
    grant, key = "gcloud kms keys add-iam-policy-binding k", "projects/k/cryptoKeys/k"
    own = {"kms_key": key, "service_accounts": {"detector": "own@acme-ops", "push": "p@acme-ops"}}
    start = {"deployment": DEPLOYMENT | own, "grants": [grant], "key_refused": True}
    checkout.start_from(EMPTY | start)
    assert (
        "make deploy-grants PROJECT=acme-ops" in checkout.make("deploy", "PROJECT=acme-ops").stderr
    )
    assert grant in checkout.make("deploy-grants", "PROJECT=acme-ops").stdout
    assert not checkout.project["foundation"]
    checkout.start_from(checkout.project | {"key_refused": False})
    said = checkout.make("deploy", "PROJECT=acme-ops").stdout
    assert grant in said
    assert "export TABLEWATCH_DETECTOR_ACCOUNT=own@acme-ops\n" in said
    assert "TABLEWATCH_PUSH_ACCOUNT" not in said
    assert checkout.project["state_key"] == key


@pytest.mark.parametrize(
    ("task", "part"), [("deploy", "foundation"), ("deploy-grants", "accounts")]
)
@pytest.mark.parametrize("done", [0, 4, None], ids=["none done", "some done", "all done"])
def test_a_targeted_apply_names_both_ends_of_each_pending_move_and_no_other(
    checkout, task, part, done
):
    text = (deploy.ROOT / "infra/module/moved.tf").read_text()
    moves = re.findall(r"from = (\S+)\n +to += (\S+)", text)
    made = moves[:done]
    pending = moves[len(made) :]
    stored = [new for _, new in made] + [old for old, _ in pending]
    checkout.start_from(DEPLOYED | {"addresses": [f"module.tablewatch.{each}" for each in stored]})
    assert checkout.make(task, "PROJECT=acme-ops").returncode == 0
    [call] = [call for call in checkout.project["calls"] if "-target" in call]
    targets = set(re.findall(r"-target=module.tablewatch.(\S+)", call))
    ends = [f"terraform_data.{part}", *(end for move in pending for end in move)]
    assert all(end in targets or end.partition("[")[0] in targets for end in ends)
    assert all(any(end.startswith(target) for end in ends) for target in targets)
    assert "google_cloud_run_v2_service.service" not in targets


def test_a_build_is_tried_again_while_its_grants_come_into_force_but_not_for_ever(checkout):
    refusal = "INVALID_ARGUMENT: builder does not have storage.objects.get access to the object"
    arguments = ("acme-ops", deploy.Deployment(**DEPLOYMENT), ["detector"], 0)
    checkout.start_from(DEPLOYED | {"build_errors": [refusal] * 2})
    release = deploy.build(*arguments)
    assert f"{REPOSITORY}/detector:{release}" in checkout.project["images"]
    checkout.start_from(DEPLOYED | {"build_errors": [refusal] * 20})
    with pytest.raises(Unavailable, match="the build failed"):
        deploy.build(*arguments)


@pytest.mark.parametrize(
    ("project", "file", "text", "said"),
    [
        ("", "config", CONFIG, "make deploy PROJECT=acme-ops"),
        ("acme-ops", "settings", None, "terraform.tfvars.example"),
        ("acme-ops", "settings", '# region = "x"', "needs a line such as: region"),
        ("acme-ops", "config", "watch: [acme-prod]\nrutes: []", "tablewatch.yaml:2"),
        ("acme-ops", "config", CONFIG + "lineage: {dbt: none.json}", "yaml:4: cannot read"),
        ("acme-ops", "config", CONFIG + "lineage: {dbt: project.json}", "not a dbt manifest"),
        ("acme-ops", "config", CONFIG + "lineage: {dbt: a/../../m.json}", "cannot reach a/"),
        ("acme-ops", "config", CONFIG + "lineage: {dbt: /m.json}", "cannot reach /m.json"),
    ],
)
def test_bad_input_is_refused_before_the_project_is_touched(checkout, project, file, text, said):
    path = getattr(checkout, file)
    path.write_text(text) if text else path.unlink()
    done = checkout.make("deploy", f"PROJECT={project}")
    assert done.returncode != 0
    assert said in done.stderr
    assert checkout.project["calls"] == []


@pytest.mark.parametrize("task", ["deploy", "deploy-config"])
def test_a_config_that_the_deployment_could_not_serve_is_refused_line_by_line(checkout, task):
    checkout.start_from(DEPLOYED)
    checkout.config.write_text(
        "watch: [acme-prod]\nscan_every: 15m\nquery_project: acme-billing\n"
        "routes:\n  - {email: a@example.com}\n  - {pagerduty: PAGER_KEY}\n"
    )
    said = checkout.make(task, "PROJECT=acme-ops").stderr
    assert "tablewatch.yaml:2: scan_every is 15 minutes, but scan_every_minutes is 60" in said
    assert "tablewatch.yaml:3: queries would run in acme-billing" in said
    assert "tablewatch.yaml:5: this route needs SMTP_URL" in said
    assert "tablewatch.yaml:6: this route needs PAGER_KEY" in said
    assert checkout.project["config"] == DEPLOYED["config"]


@pytest.mark.parametrize("task", ["deploy", "deploy-config"])
def test_a_lineage_file_is_uploaded_first_to_where_the_detector_will_look(checkout, task):
    checkout.start_from(DEPLOYED)
    text = CONFIG + "lineage: {dataform: ./out/graph.json}"
    (checkout.root / "conf/out").mkdir(parents=True)
    (checkout.root / "conf/out/graph.json").write_text(GRAPH)
    (checkout.root / "conf/prod.yaml").write_text(text)
    done = checkout.make(task, "PROJECT=acme-ops", "CONFIG=conf/prod.yaml")
    assert done.returncode == 0, done.stderr
    project = checkout.project
    url = parse_config(text.encode(), DEPLOYMENT["config"]).beside("./out/graph.json")
    assert (project["files"], project["config"]) == ({url: GRAPH}, text)
    targets = [call.split()[4] for call in project["calls"] if "storage cp" in call]
    assert targets == [url, DEPLOYMENT["config"]]
    assert (releases(project) == ["new"] * 3) == (task == "deploy-config")


def test_what_has_no_grant_gets_a_warning(checkout):
    checkout.start_from(DEPLOYED)
    checkout.config.write_text("""
watch: [acme-prod, acme-raw.events]
job_projects: [acme-etl]
rules: [{match: acme-prod.web.*, freshness: {column: at, within: 2h}}]
checks:
  - {table: acme-prod.sales.orders, non_null: id}
  - {table: acme-raw.events.clicks, non_null: id}
  - {table: acme-prod.hr.staff, non_null: id}
lineage: {dbt: [gs://acme-ci/m.json, gs://acme-ops-tablewatch-config/m.json]}
""")
    done = checkout.make("deploy", "PROJECT=acme-ops")
    assert done.returncode == 0
    warnings = [line.split(",")[0] for line in done.stderr.splitlines() if "warning" in line]
    assert warnings == [
        "warning: acme-raw is not in watched_projects",
        "warning: acme-etl is not in job_projects",
        "warning: acme-prod.hr is not in read_data_in",
        "warning: acme-prod.web is not in read_data_in",
        "warning: gs://acme-ci/m.json is not in gs://acme-ops-tablewatch-config/",
    ]


def test_cloud_build_pushes_each_image_under_its_release_and_as_latest(tmp_path):
    [step] = yaml.safe_load((deploy.ROOT / "infra/cloudbuild.yaml").read_text())["steps"]
    values = {"${_SERVICES}": "detector notifier", "${_REPOSITORY}": "repo", "${_RELEASE}": "7"}
    variables = {name: values[value] for name, value in (each.split("=") for each in step["env"])}
    install(tmp_path / "docker", 'echo "$@"')
    variables["PATH"] = f"{tmp_path}{os.pathsep}{os.defpath}"
    said = subprocess.check_output(["bash", "-c", step["script"]], env=variables, text=True)
    assert said.splitlines() == [
        line
        for name in ("detector", "notifier")
        for line in (
            f"build --file services/{name}/Dockerfile "
            f"--tag repo/{name}:7 --tag repo/{name}:latest .",
            f"push repo/{name}:7",
            f"push repo/{name}:latest",
        )
    ]


def test_a_gateway_is_built_given_its_secret_and_its_address_is_printed(checkout, monkeypatch):
    secrets = DEPLOYMENT["secrets"] | {"SLACK_SIGNING_SECRET": "tablewatch-slack-signing-secret"}
    deployment = DEPLOYMENT | {"secrets": secrets, "optional_services": ["gateway"]}
    checkout.start_from(EMPTY | {"deployment": deployment})
    checkout.config.write_text(CONFIG + "slack_buttons: true\n")
    monkeypatch.setenv("SLACK_SIGNING_SECRET", "made-up")
    done = checkout.make("deploy", "PROJECT=acme-ops")
    assert done.returncode == 0, done.stderr
    release = releases(checkout.project)[0]
    assert checkout.project["services"]["tablewatch-gateway"] == f"{REPOSITORY}/gateway:{release}"
    assert checkout.project["secrets"]["tablewatch-slack-signing-secret"] == "made-up"
    assert "https://gateway.example/slack/events" in done.stdout


def test_a_dashboard_is_built_and_its_address_is_printed(checkout):
    checkout.start_from(EMPTY | {"deployment": DEPLOYMENT | {"optional_services": ["dashboard"]}})
    done = checkout.make("deploy", "PROJECT=acme-ops")
    assert done.returncode == 0, done.stderr
    image = f"{REPOSITORY}/dashboard:{releases(checkout.project)[0]}"
    assert checkout.project["services"]["tablewatch-dashboard"] == image
    assert "The dashboard is at https://dashboard.example/" in done.stdout


def test_buttons_are_not_deployed_without_a_gateway_to_hear_them(checkout):
    checkout.start_from(DEPLOYED)
    checkout.config.write_text(CONFIG + "slack_buttons: true\n")
    done = checkout.make("deploy-config", "PROJECT=acme-ops")
    assert "nothing would hear the buttons" in done.stderr
    assert checkout.project["config"] == DEPLOYED["config"]
    assert "there is no gateway" in checkout.make("deploy-gateway", "PROJECT=acme-ops").stderr
