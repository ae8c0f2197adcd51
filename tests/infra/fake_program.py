"""Plays gcloud or Terraform on a project in a JSON file, refusing what comes out of order."""

import json
import os
import sys
from pathlib import Path

BUILD = "0a1b2c3d-0000-4000-8000-0123456789ab"


def gcloud(world, words, flags):
    need(flags["project"] == "acme-ops", "no such project")
    match words:
        case ["services", "enable", *apis]:
            world["apis"] = apis
        case ["storage", "buckets", "list"]:
            need("storage.googleapis.com" in world["apis"], "the API is disabled")
            print(*world["buckets"], sep="\n")
        case ["storage", "buckets", "create", url]:
            need(url.removeprefix("gs://") not in world["buckets"], "the bucket exists")
            world["buckets"][url.removeprefix("gs://")] = flags["location"]
        case ["storage", "buckets", "update", url]:
            need(url.removeprefix("gs://") in world["buckets"], "no such bucket")
            world["state_key"] = flags.get("default-encryption-key")
        case ["logging", "read", entries]:
            need(world["build_log"] is not None, "PERMISSION_DENIED: logging.logEntries.list")
            if f'resource.labels.build_id="{BUILD}"' in entries:
                print(*world["build_log"][::-1][: int(flags["limit"])], sep="\n")
        case ["storage", "cp", source, target]:
            need(world["foundation"], "no such bucket")
            if target == world["deployment"]["config"]:
                world["config"] = Path(source).read_text()
            else:
                world["files"][target] = Path(source).read_text()
        case ["secrets", "versions", "list", secret]:
            need(world["foundation"], "no such secret")
            print("enabled" if secret in world["secrets"] else "")
        case ["secrets", "versions", "add", secret]:
            world["secrets"][secret] = sys.stdin.read()
        case ["builds", "submit", _]:
            need(world["foundation"], "no such repository")
            if world["build_errors"]:
                if world["build_errors"][0].startswith("BUILD FAILURE"):
                    builds = "https://cloudbuild.googleapis.com/v1/projects/p/locations/global"
                    print(f"Created [{builds}/builds/{BUILD}].", file=sys.stderr)
                sys.exit(world["build_errors"].pop(0))
            values = dict(pair.split("=") for pair in flags["substitutions"].split(","))
            for service in values["_SERVICES"].split():
                tags = (values["_RELEASE"], "latest")
                world["images"] += [f"{values['_REPOSITORY']}/{service}:{tag}" for tag in tags]
        case ["run", "services", "update", name]:
            need(name in world["services"], "no such service")
            need(flags["image"] in world["images"], "no such image")
            world["services"][name] = flags["image"]
        case ["scheduler", "jobs", "run", "tablewatch-tick"]:
            need(world["services"], "no such job")
            world["ticks"] += 1
        case _:
            sys.exit(f"unknown command {words}")


def terraform(world, words, flags):
    deployment = world["deployment"]
    match words:
        case ["init"]:
            bucket = flags["backend-config"].removeprefix("bucket=")
            need(bucket in world["buckets"], "no bucket for the state")
        case ["state", "list"]:
            print(*world["addresses"], sep="\n")
        case ["output", "grants"]:
            print(json.dumps(world["grants"]))
        case ["output", "dashboard_url"]:
            print("https://dashboard.example/", end="")
        case ["output", "gateway_url"]:
            print("https://gateway.example", end="")
        case ["output"]:
            print(json.dumps({"deployment": {"value": deployment}} if world["foundation"] else {}))
        case ["apply"] if "target" in flags:
            need("cloudresourcemanager.googleapis.com" in world["apis"], "the API is disabled")
            if "terraform_data.foundation" in world["calls"][-1]:
                need(not world["key_refused"], "Permission denied on Cloud KMS key")
                world["foundation"] = True
        case ["apply"]:
            need(world["config"], "the services cannot start without a config")
            empty = {*deployment["secrets"].values()} - world["secrets"].keys()
            need(not empty, "a secret has no version")
            for service in (
                *("detector", "detector-events", "statuslog", "notifier"),
                *deployment.get("optional_services", ()),
            ):
                image = f"{deployment['repository']}/{service.partition('-')[0]}:latest"
                need(image in world["images"], "no such image")
                world["services"].setdefault(f"tablewatch-{service}", image)
        case _:
            sys.exit(f"unknown command {words}")


def need(condition, otherwise):
    if not condition:
        sys.exit(otherwise)


def main(program, *arguments):
    path = Path(os.environ["FAKE_PROJECT"])
    world = json.loads(path.read_text())
    world["calls"].append(" ".join([program, *arguments]))
    words = [word for word in arguments if not word.startswith("-")]
    flags = dict(word.lstrip("-").partition("=")[::2] for word in arguments if word not in words)
    try:
        {"gcloud": gcloud, "terraform": terraform}[program](world, words, flags)
    finally:
        path.write_text(json.dumps(world))


if __name__ == "__main__":
    main(*sys.argv[1:])
