# The optional gateway, for Slack's buttons and OpenLineage's HTTP transport. It is the one public
# service, so its account may do nothing but read its own secrets and publish.

locals {
  # The secret and the topic of each route that is switched on.
  gateway_topics = merge(
    var.gateway.slack_buttons ? { SLACK_SIGNING_SECRET = local.feeds.notifier.topic } : {},
    var.gateway.openlineage ? { TABLEWATCH_LINEAGE_KEY = local.events_topic } : {},
  )
  gateways = length(local.gateway_topics) > 0 ? ["gateway"] : []

  gateway_service = {
    ingress = "INGRESS_TRAFFIC_ALL"
    # It checks each request itself. Unlike a grant to allUsers, this works in an organization that
    # restricts the domains of IAM members.
    invoker_iam_disabled = true

    min_instances   = var.gateway.min_instances
    max_instances   = 2
    concurrency     = 16 # As many as the image has threads.
    memory          = "1Gi"
    timeout_seconds = 30
    probe_seconds   = 1 # The least that Cloud Run allows, since a click may be waiting for the start.
    startup_seconds = 60
    env             = { TABLEWATCH_LINEAGE_ONLY = var.gateway.slack_buttons ? "false" : "true" }
    secrets         = toset(keys(local.gateway_topics))
  }
}

resource "google_secret_manager_secret_iam_member" "gateway" {
  for_each  = local.gateway_topics
  project   = var.project
  secret_id = google_secret_manager_secret.notifier[each.key].secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = local.members["gateway"]
}

resource "google_pubsub_topic_iam_member" "gateway" {
  for_each = local.gateway_topics
  project  = var.project
  topic    = google_pubsub_topic.topic[each.value].name
  role     = "roles/pubsub.publisher"
  member   = local.members["gateway"]
}

# The notifier passes a click on Expected to the detector.
resource "google_pubsub_topic_iam_member" "notifier_accepts" {
  count   = var.gateway.slack_buttons ? 1 : 0
  project = var.project
  topic   = google_pubsub_topic.topic[local.feeds.detector.topic].name
  role    = "roles/pubsub.publisher"
  member  = local.members["notifier"]
}
