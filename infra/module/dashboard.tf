# The optional dashboard, behind Identity-Aware Proxy. Its account reads the state and the config
# and, if anybody may act, publishes commands.

locals {
  dashboards = var.dashboard.enabled ? ["dashboard"] : []

  # Both follow from the service's name, so they are known before it exists.
  dashboard_url      = "https://tablewatch-dashboard-${local.number}.${var.region}.run.app/"
  dashboard_audience = "/projects/${local.number}/locations/${var.region}/services/tablewatch-dashboard"

  dashboard_service = {
    ingress         = "INGRESS_TRAFFIC_ALL"
    iap_enabled     = true
    max_instances   = 1  # Each would read the whole state for itself.
    concurrency     = 64 # As many as the image has threads.
    timeout_seconds = 300
    probe_seconds   = 1
    env = merge(
      local.state_env,
      {
        TABLEWATCH_IAP_AUDIENCE     = local.dashboard_audience
        TABLEWATCH_DASHBOARD_ACTORS = join(",", var.dashboard.actors)
      },
      { for url in var.dashboard.keys_url[*] : "TABLEWATCH_IAP_KEYS_URL" => url },
    )
  }
}

resource "google_project_service" "iap" {
  count              = length(local.dashboards)
  project            = var.project
  service            = "iap.googleapis.com"
  disable_on_destroy = false
}

resource "google_workload_identity_service_agent" "iap" {
  count      = length(local.dashboards)
  parent     = "projects/${local.number}/locations/global/serviceProducers/iap.googleapis.com"
  depends_on = [google_project_service.api, google_project_service.iap]
}

resource "google_bigquery_dataset_access" "dashboard" {
  count         = length(local.dashboards)
  project       = var.project
  dataset_id    = google_bigquery_dataset.state.dataset_id
  role          = "roles/bigquery.dataViewer"
  user_by_email = local.emails["dashboard"]
}

# The notifier takes acknowledgements and snoozes, and the detector acceptances.
resource "google_pubsub_topic_iam_member" "dashboard" {
  for_each = toset(var.dashboard.enabled && length(var.dashboard.actors) > 0 ? ["detector", "notifier"] : [])
  project  = var.project
  topic    = google_pubsub_topic.topic[local.feeds[each.key].topic].name
  role     = "roles/pubsub.publisher"
  member   = local.members["dashboard"]
}

resource "google_cloud_run_v2_service_iam_member" "iap_invokes" {
  count      = length(local.dashboards)
  project    = var.project
  location   = var.region
  name       = google_cloud_run_v2_service.service["dashboard"].name
  role       = "roles/run.invoker"
  member     = "serviceAccount:service-${local.number}@gcp-sa-iap.iam.gserviceaccount.com"
  depends_on = [google_workload_identity_service_agent.iap]
}

resource "google_iap_web_cloud_run_service_iam_member" "viewer" {
  for_each               = var.dashboard.enabled ? setunion(var.dashboard.viewers, var.dashboard.actors) : toset([])
  project                = var.project
  location               = var.region
  cloud_run_service_name = google_cloud_run_v2_service.service["dashboard"].name
  role                   = "roles/iap.httpsResourceAccessor"
  member                 = each.key
}
