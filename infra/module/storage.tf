# The state, the config and the secrets, and who may read them.

locals {
  config_url = "gs://${google_storage_bucket.config.name}/tablewatch.yaml"
  state_url  = "bigquery://${var.project}/${google_bigquery_dataset.state.dataset_id}"
  state_env  = { TABLEWATCH_CONFIG = local.config_url, TABLEWATCH_STATE = local.state_url }
}

resource "google_bigquery_dataset" "state" {
  project                    = var.project
  dataset_id                 = var.state_dataset
  location                   = var.state_location
  description                = "Tablewatch's incidents, status log and alert history."
  deletion_policy            = "PREVENT"
  delete_contents_on_destroy = false
  labels                     = local.labels
  depends_on                 = [google_project_service.api]

  dynamic "default_encryption_configuration" {
    for_each = local.state_kms_key[*]
    content {
      kms_key_name = default_encryption_configuration.value
    }
  }
}

# On the whole dataset, because each service creates and alters its own tables and views.
resource "google_bigquery_dataset_access" "state" {
  for_each      = local.services
  project       = var.project
  dataset_id    = google_bigquery_dataset.state.dataset_id
  role          = "roles/bigquery.dataEditor"
  user_by_email = local.emails[each.key]
}

resource "google_storage_bucket" "config" {
  project                     = var.project
  name                        = "${var.project}-tablewatch-config"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  labels                      = local.labels
  depends_on                  = [google_project_service.api]

  dynamic "encryption" {
    for_each = var.kms_key[*]
    content {
      default_kms_key_name = encryption.value
    }
  }

  # A service that starts on a bad config looks for the last good one among the older versions.
  versioning {
    enabled = true
  }

  lifecycle_rule {
    condition {
      num_newer_versions = 50
    }
    action {
      type = "Delete"
    }
  }
}

resource "google_storage_bucket_iam_member" "config" {
  for_each = toset(local.state_readers)
  bucket   = google_storage_bucket.config.name
  role     = "roles/storage.objectViewer"
  member   = local.members[each.key]
}

# The secrets of the notifier and the gateway. gcloud adds their values, which thus never enter
# Terraform's state. The name stays, or `make deploy-grants` would have to apply them to move them.
resource "google_secret_manager_secret" "notifier" {
  for_each   = setunion(var.secrets, keys(local.gateway_topics))
  project    = var.project
  secret_id  = "tablewatch-${lower(replace(each.key, "_", "-"))}"
  labels     = local.labels
  depends_on = [google_project_service.api]

  replication {
    user_managed {
      replicas {
        location = var.region

        dynamic "customer_managed_encryption" {
          for_each = var.kms_key[*]
          content {
            kms_key_name = customer_managed_encryption.value
          }
        }
      }
    }
  }
}

resource "google_secret_manager_secret_iam_member" "notifier" {
  for_each  = var.secrets
  project   = var.project
  secret_id = google_secret_manager_secret.notifier[each.key].secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = local.members["notifier"]
}
