# The resources in moved.tf, at their old addresses.

resource "google_service_account" "push" {
  project    = "acme-ops"
  account_id = "tablewatch-push"
}

resource "google_service_account" "builder" {
  project    = "acme-ops"
  account_id = "tablewatch-builder"
}

resource "google_project_iam_member" "builder_logs" {
  project = "acme-ops"
  role    = "roles/logging.logWriter"
  member  = "serviceAccount:${google_service_account.builder.email}"
}

resource "google_service_account_iam_member" "agent_signs_pushes" {
  service_account_id = "projects/acme-ops/serviceAccounts/${google_service_account.push.email}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = "serviceAccount:service-123456789012@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_cloud_run_v2_service" "gateway" {
  count    = 1
  project  = "acme-ops"
  location = "europe-west1"
  name     = "tablewatch-gateway"
  template {
    containers {
      image = "released"
    }
  }
}

resource "google_cloud_run_v2_service" "dashboard" {
  count    = 1
  project  = "acme-ops"
  location = "europe-west1"
  name     = "tablewatch-dashboard"
  template {
    containers {
      image = "released"
    }
  }
}

resource "google_secret_manager_secret" "gateway" {
  for_each  = toset(["SLACK_SIGNING_SECRET", "TABLEWATCH_LINEAGE_KEY"])
  project   = "acme-ops"
  secret_id = "tablewatch-${lower(replace(each.key, "_", "-"))}"
  replication {
    user_managed {
      replicas {
        location = "europe-west1"
      }
    }
  }
}

output "ids" {
  value = [
    google_project_iam_member.builder_logs.id,
    google_service_account.builder.id,
    google_service_account.push.id,
    google_service_account_iam_member.agent_signs_pushes.id,
    google_cloud_run_v2_service.gateway[0].id,
    google_cloud_run_v2_service.dashboard[0].id,
    google_secret_manager_secret.gateway["SLACK_SIGNING_SECRET"].id,
    google_secret_manager_secret.gateway["TABLEWATCH_LINEAGE_KEY"].id,
  ]
}
