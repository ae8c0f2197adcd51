# The project's APIs, the pipeline's shape, and what must exist before the images are built.

terraform {
  required_version = ">= 1.11"
  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.33"
    }
  }
}

locals {
  # The same names as in tablewatch.messages.topology.
  # The detector sends the slices of a large scan to its own topic. The default instances add
  # up to 15 CPUs and 30 GiB, of the 20 and 40 that a new project may be limited to in a region.
  services = {
    detector  = { outputs = ["tablewatch-findings", "tablewatch-ticks"], instances = lookup(var.max_instances, "detector", 10) }
    statuslog = { outputs = ["tablewatch-transitions"], instances = lookup(var.max_instances, "statuslog", 2) }
    notifier  = { outputs = [], instances = lookup(var.max_instances, "notifier", 2) }
  }

  optional_services = concat(local.gateways, local.dashboards)

  # The services that read the config and query the state.
  state_readers = concat(keys(local.services), local.dashboards)

  # Each pushes to the Cloud Run service of the same name.
  feeds = {
    detector        = { service = "detector", topic = "tablewatch-ticks", path = "", ordered = false }
    detector-events = { service = "detector", topic = local.events_topic, path = "/events", ordered = false }
    statuslog       = { service = "statuslog", topic = "tablewatch-findings", path = "", ordered = true }
    notifier        = { service = "notifier", topic = "tablewatch-transitions", path = "", ordered = true }
  }

  # Both the ack deadline and the request timeout, and the longest that Pub/Sub allows.
  push_seconds = 600

  query_project = coalesce(var.query_project, var.project)
  labels        = { app = "tablewatch" }
}

data "google_project" "this" {
  project_id = var.project
}

resource "google_project_service" "api" {
  for_each = toset([
    "artifactregistry",
    "bigquery",
    "bigquerydatatransfer",
    "cloudbuild",
    "cloudscheduler",
    "dataform",
    "iam",
    "logging",
    "monitoring",
    "pubsub",
    "run",
    "secretmanager",
    "storage",
    "workloadidentity",
  ])
  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false # Others in the project may have come to rely on it.
}

# Cloud Run refuses a service whose image, config or secret values are missing, so a first
# deployment applies this target, supplies those, and then applies the rest. The grants are part
# of it because they take minutes to come into force, which they do while the images are built.
resource "terraform_data" "foundation" {
  depends_on = [
    google_artifact_registry_repository_iam_member.builder,
    google_bigquery_dataset_access.dashboard,
    google_bigquery_dataset_access.read_data,
    google_bigquery_dataset_access.state,
    google_logging_metric.scan_complete,
    google_project_iam_member.builder_logs,
    google_project_iam_member.detector,
    google_project_iam_member.run_queries,
    google_project_iam_member.schedules,
    google_pubsub_topic_iam_member.dashboard,
    google_pubsub_topic_iam_member.gateway,
    google_pubsub_topic_iam_member.notifier_accepts,
    google_pubsub_topic_iam_member.publish,
    google_pubsub_topic_iam_member.sink,
    google_secret_manager_secret_iam_member.gateway,
    google_secret_manager_secret_iam_member.notifier,
    google_storage_bucket_iam_member.builder,
    google_storage_bucket_iam_member.config,
    google_workload_identity_service_agent.iap,
    terraform_data.accounts,
  ]
}
