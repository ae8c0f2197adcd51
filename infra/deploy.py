"""Deploys Tablewatch with gcloud and Terraform, in an order that works on an empty project."""

import argparse
import getpass
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from infra.agreement import Deployment, disagreements, lineage_uploads, ungranted
from tablewatch.config import Config, ConfigSource
from tablewatch.errors import BadInput, TablewatchError, Unavailable
from tablewatch.messages.topology import FEEDS, SERVICES

ROOT = Path(__file__).resolve().parent.parent
TERRAFORM = ROOT / "infra" / "example"
SETTINGS = TERRAFORM / "terraform.tfvars"

# What Terraform needs in order to keep its state and to enable the other APIs.
_FIRST_APIS = [
    f"{api}.googleapis.com" for api in ("cloudresourcemanager", "serviceusage", "storage")
]
# Each old address in module/moved.tf, and the target that covers the new one. A target with a key
# leaves out the resource's other instances: the foundation needs every secret, and no service.
MOVED = {
    "google_project_iam_member.builder_logs": "google_project_iam_member.builder_logs[0]",
    "google_service_account.builder": "google_service_account.builder[0]",
    "google_service_account.push": "google_service_account.push[0]",
    "google_service_account_iam_member.agent_signs_pushes": (
        "google_service_account_iam_member.agent_signs_pushes[0]"
    ),
    "google_cloud_run_v2_service.gateway[0]": 'google_cloud_run_v2_service.service["gateway"]',
    "google_cloud_run_v2_service.dashboard[0]": 'google_cloud_run_v2_service.service["dashboard"]',
    'google_secret_manager_secret.gateway["SLACK_SIGNING_SECRET"]': (
        "google_secret_manager_secret.notifier"
    ),
    'google_secret_manager_secret.gateway["TABLEWATCH_LINEAGE_KEY"]': (
        "google_secret_manager_secret.notifier"
    ),
}
_MODULE = "module.tablewatch."
_NOT_YET_GRANTED = re.compile(
    r"PERMISSION_DENIED|does not have \S+ access|Unknown service account|uploadArtifacts. denied"
)
_OPTIONAL = ("gateway", "dashboard")
_BUILD_LOG_LINES = 60
_BUILD_ATTEMPTS = 8
_BUILD_PAUSE_SECONDS = 30


def deploy_all(project: str, config_path: str, release: str) -> None:
    """Bring the project up to date. Every step may be repeated, so a failed run can be rerun."""
    region = _region()
    config = ConfigSource(config_path).current()
    lineage = lineage_uploads(config)
    _prepare(project, region)
    try:
        _apply_part(project, "foundation")
    except Unavailable as error:
        advice = f"if a key was refused, `make deploy-grants PROJECT={project}` prints its grants"
        raise Unavailable(f"{error}; {advice}") from error
    _print_grants()
    deployment = _deployment()
    if deployment.kms_key:  # Not sooner: the grant on the key may have needed `deploy-grants`.
        key = f"--default-encryption-key={deployment.kms_key}"
        _gcloud(project, "storage", "buckets", "update", f"gs://{_state_bucket(project)}", key)
    _check_agreement(config, deployment, project)
    _fill_secrets(project, deployment)

    # Readers before writers, so that nothing new is sent to a service that cannot read it yet.
    services = [service.name for service in reversed(SERVICES)] + deployment.optional_services
    release = release or build(project, deployment, services)
    _upload(project, deployment, config_path, lineage)
    _terraform("apply", f"-var=project={project}")
    for service in services:
        _roll_out(project, deployment, service, release)
    _gcloud(project, "scheduler", "jobs", "run", "tablewatch-tick", f"--location={region}")
    print(
        f"\nRelease {release} is deployed and a scan has been asked for. To check on it:\n"
        f"  export GOOGLE_CLOUD_PROJECT={project}\n"
        f"  export TABLEWATCH_CONFIG={deployment.config}\n"
        f"  export TABLEWATCH_STATE={deployment.state}"
    )
    for service in services:
        if account := deployment.service_accounts.get(service):
            print(f"  export TABLEWATCH_{service.upper()}_ACCOUNT={account}")
    gateway = "gateway" in services and _terraform("output", "-raw", "gateway_url", capture=True)
    if gateway:
        print(f"  export TABLEWATCH_GATEWAY_URL={gateway}")
    print("  .venv/bin/tablewatch doctor")
    if gateway and "SLACK_SIGNING_SECRET" in deployment.secrets:
        print(f"The Slack app's Request URL, under Interactivity, is {gateway}/slack/events")
    if "dashboard" in services:
        print(f"The dashboard is at {_terraform('output', '-raw', 'dashboard_url', capture=True)}")


def deploy_grants(project: str) -> None:
    """Create the accounts and service agents, and print what others must grant them."""
    _prepare(project, _region())
    _apply_part(project, "accounts")
    if not _print_grants():
        print("\nWith these settings, `make deploy` makes every grant itself.")


def deploy_one(project: str, service: str, release: str) -> None:
    """Replace one service's image, and change nothing else."""
    deployment = _existing_deployment(project)
    if service in _OPTIONAL and service not in deployment.optional_services:
        raise BadInput(f"there is no {service}: switch it on in {SETTINGS}, and run `make deploy`")
    release = release or build(project, deployment, [service])
    _roll_out(project, deployment, service, release)
    print(f"\nThe {service} runs release {release}.")


def deploy_config(project: str, config_path: str) -> None:
    """Upload the config and its lineage files, which the services then read by themselves."""
    config = ConfigSource(config_path).current()
    lineage = lineage_uploads(config)
    deployment = _existing_deployment(project)
    _check_agreement(config, deployment, project)
    _upload(project, deployment, config_path, lineage)
    print(f"\nThe next scan uses the new {deployment.config}.")


def build(
    project: str,
    deployment: Deployment,
    services: Sequence[str],
    pause_seconds: float = _BUILD_PAUSE_SECONDS,
) -> str:
    """Build the working tree's images with Cloud Build, and return their tag."""
    release = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    values = (
        f"_SERVICES={' '.join(services)},_REPOSITORY={deployment.repository},_RELEASE={release}"
    )
    command = [
        *("gcloud", "builds", "submit", str(ROOT), f"--project={project}"),
        f"--config={ROOT / 'infra' / 'cloudbuild.yaml'}",
        f"--service-account={deployment.builder}",
        f"--gcs-source-staging-dir={deployment.build_source}",
        f"--substitutions={values}",
    ]
    for attempt in range(_BUILD_ATTEMPTS):
        if attempt:
            print("New grants take a few minutes to work; trying again shortly.", file=sys.stderr)
            time.sleep(pause_seconds)
        output = ""
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr or ():
                sys.stderr.write(line)
                output += line
        if process.returncode == 0:
            return release
        if started := re.search(r"/builds/([0-9a-f-]{36})", output):
            time.sleep(pause_seconds / 3)  # The last lines take a moment to reach Cloud Logging.
            output += _print_build_log(project, started[1])
        if not _NOT_YET_GRANTED.search(output):
            break
    raise Unavailable("the build failed, and no service was changed; the reason is above")


def _print_build_log(project: str, build_id: str) -> str:
    """Print and return the end of a build's log. gcloud shows none that is in Cloud Logging."""
    entries = f'resource.type="build" AND resource.labels.build_id="{build_id}"'
    newest = ("--order=desc", f"--limit={_BUILD_LOG_LINES}", "--format=value(textPayload)")
    try:
        lines = _gcloud(project, "logging", "read", entries, *newest, capture=True).splitlines()
    except Unavailable:
        lines = []
    log = "\n".join(reversed(lines))
    later = (
        "The build's log could not be read. With roles/logging.viewer, try: "
        f"gcloud beta builds log {build_id} --project={project}"
    )
    print(f"The build's log ends:\n{log}" if log else later, file=sys.stderr)
    return log


def _prepare(project: str, region: str) -> None:
    """Give Terraform its first APIs and a bucket for its state."""
    _gcloud(project, "services", "enable", *_FIRST_APIS)
    if not _has_state_bucket(project):
        bucket = f"gs://{_state_bucket(project)}"
        private = ("--uniform-bucket-level-access", "--public-access-prevention")
        _gcloud(project, "storage", "buckets", "create", bucket, f"--location={region}", *private)
        _gcloud(project, "storage", "buckets", "update", bucket, "--versioning")
    _connect_terraform(project)


def _apply_part(project: str, part: str) -> None:
    # Terraform refuses a targeted apply that leaves out either end of a pending move. The other
    # moves must be left out, or a new deployment would create a service before its image exists.
    stored = _terraform("state", "list", capture=True).splitlines()
    pending = [move for move in MOVED.items() if _MODULE + move[0] in stored]
    names = [f"terraform_data.{part}", *(address for move in pending for address in move)]
    _terraform("apply", f"-var=project={project}", *(f"-target={_MODULE}{name}" for name in names))


def _print_grants() -> bool:
    """Print the grants that the module leaves to others, and say whether there are any."""
    commands = json.loads(_terraform("output", "-json", "grants", capture=True))
    if commands:
        print("\nTerraform does not make or check these grants. Have their owners run, once:")
        print(*(f"  {command}" for command in commands), sep="\n", flush=True)
    return bool(commands)


def _region() -> str:
    # Terraform cannot be asked: the region is needed for the bucket that holds its state.
    if not SETTINGS.exists():
        raise BadInput(f"copy {SETTINGS}.example to {SETTINGS.name} beside it, and edit it")
    if found := re.search(r'^\s*region\s*=\s*"([a-z0-9-]+)"', SETTINGS.read_text(), re.MULTILINE):
        return found[1]
    raise BadInput(f'{SETTINGS} needs a line such as: region = "us-central1"')


def _state_bucket(project: str) -> str:
    return f"{project}-tablewatch-terraform"


def _has_state_bucket(project: str) -> bool:
    # Listed, because anyone can take a bucket's name and only this project's will do.
    names = _gcloud(project, "storage", "buckets", "list", "--format=value(name)", capture=True)
    return _state_bucket(project) in names.split()


def _connect_terraform(project: str) -> None:
    # Without -reconfigure, Terraform would offer to copy another project's state into this one's.
    _terraform("init", "-reconfigure", f"-backend-config=bucket={_state_bucket(project)}")


def _deployment() -> Deployment:
    outputs = json.loads(_terraform("output", "-json", capture=True))
    if "deployment" not in outputs:
        raise BadInput("Terraform has applied nothing here yet: run `make deploy`")
    try:
        return Deployment(**outputs["deployment"]["value"])
    except TypeError:
        raise BadInput("another version of the module was applied: run `make deploy`") from None


def _existing_deployment(project: str) -> Deployment:
    if not _has_state_bucket(project):
        raise BadInput(f"nothing is deployed in {project}: run `make deploy PROJECT={project}`")
    _connect_terraform(project)
    return _deployment()


def _check_agreement(config: Config, deployment: Deployment, project: str) -> None:
    if problems := list(disagreements(config, deployment, project)):
        advice = f"fix the config, or else {SETTINGS} and run `make deploy PROJECT={project}`"
        raise BadInput("\n".join(["the config and the deployment disagree:", *problems, advice]))
    for warning in ungranted(config, deployment):
        print(f"warning: {warning}", file=sys.stderr)


def _upload(project: str, deployment: Deployment, config: str, lineage: Mapping[str, str]) -> None:
    # The config goes last, so that it never names a file that is not there yet.
    files = [(source, deployment.bucket + name) for name, source in lineage.items()]
    for source, target in (*files, (config, deployment.config)):
        if source != target:
            _gcloud(project, "storage", "cp", source, target)


def _fill_secrets(project: str, deployment: Deployment) -> None:
    newest = ("--sort-by=~createTime", "--limit=1", "--format=value(state)")
    for variable, secret in deployment.secrets.items():
        state = _gcloud(project, "secrets", "versions", "list", secret, *newest, capture=True)
        if state.strip().lower() == "enabled":
            continue  # A token that happens to be in this shell must not replace the one in use.
        value = os.environ.get(variable, "").strip()
        if not value and sys.stdin.isatty():
            value = getpass.getpass(f"{variable} (not shown): ").strip()
        if not value:
            raise BadInput(f"the secret {secret} has no value: set {variable} and run this again")
        _gcloud(project, "secrets", "versions", "add", secret, "--data-file=-", stdin=value)


def _roll_out(project: str, deployment: Deployment, service: str, release: str) -> None:
    image = f"--image={deployment.repository}/{service}:{release}"
    region = f"--region={deployment.region}"
    # Each subscription pushes to a Cloud Run service of the same name. The detector has two.
    pushed_to = [feed.subscription for feed in FEEDS if feed.service.name == service]
    for name in pushed_to or [f"tablewatch-{service}"]:
        _gcloud(project, "run", "services", "update", name, image, region)


def _gcloud(project: str, *words: str, capture: bool = False, stdin: str | None = None) -> str:
    return _run(["gcloud", *words, f"--project={project}"], capture, stdin)


def _terraform(*words: str, capture: bool = False) -> str:
    return _run(["terraform", f"-chdir={TERRAFORM}", *words], capture, None)


def _run(command: list[str], capture: bool, stdin: str | None) -> str:
    print("+", *command, file=sys.stderr)
    output = subprocess.PIPE if capture else None
    done = subprocess.run(command, input=stdin, stdout=output, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"`{' '.join(command)}` failed; once that is fixed, run this again")
    return done.stdout or ""


def main() -> int:
    """Run `make deploy` or one of its parts, and return the exit code."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", required=True)
    parser.add_argument("--release", default="", help="an earlier build's tag, to skip building")
    parser.add_argument("--config", required=True)
    parts = ["grants", "config", *(service.name for service in SERVICES), *_OPTIONAL]
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    try:
        if not re.fullmatch(r"[a-z][a-z0-9-]{4,28}[a-z0-9]", options.project):
            raise BadInput("name the project by its ID, as in: make deploy PROJECT=acme-ops")
        for program in ("gcloud", "terraform"):
            if not shutil.which(program):
                raise BadInput(f"{program} is not on PATH; install it first")
        if options.only == "grants":
            deploy_grants(options.project)
        elif options.only == "config":
            deploy_config(options.project, options.config)
        elif options.only:
            deploy_one(options.project, options.only, options.release)
        else:
            deploy_all(options.project, options.config, options.release)
    except TablewatchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
