# The topics, the push subscriptions and the dead letters.

locals {
  dead_letters = { for name in keys(local.services) : name => "tablewatch-${name}-dead" }
  pubsub_agent = "serviceAccount:service-${local.number}@gcp-sa-pubsub.iam.gserviceaccount.com"

  # A share of a scan that finds every instance busy uses up attempts while it waits, so there are
  # ten for each round that the 16 shares need.
  tick_attempts = min(100, 10 * ceil(16 / local.services.detector.instances))

  publishers = merge([
    for name, service in local.services : {
      for topic in concat(service.outputs, [local.dead_letters[name]]) : topic => name
    }
  ]...)
}

resource "google_pubsub_topic" "topic" {
  for_each     = toset(concat(values(local.feeds)[*].topic, values(local.dead_letters)))
  project      = var.project
  name         = each.key
  kms_key_name = var.kms_key
  labels       = local.labels
  depends_on   = [google_project_service.api]

  message_storage_policy {
    allowed_persistence_regions = coalesce(var.message_regions, [var.region])
  }
}

resource "google_pubsub_topic_iam_member" "publish" {
  for_each = local.publishers
  project  = var.project
  topic    = google_pubsub_topic.topic[each.key].name
  role     = "roles/pubsub.publisher"
  member   = local.members[each.value]
}

resource "google_cloud_run_v2_service_iam_member" "push" {
  for_each = local.feeds
  project  = var.project
  location = var.region
  name     = google_cloud_run_v2_service.service[each.key].name
  role     = "roles/run.invoker"
  member   = local.members["push"]

  # A replaced service keeps its name and loses its grants.
  lifecycle {
    replace_triggered_by = [google_cloud_run_v2_service.service[each.key].uid]
  }
}

resource "google_pubsub_subscription" "push" {
  for_each                   = local.feeds
  project                    = var.project
  name                       = "tablewatch-${each.key}"
  topic                      = google_pubsub_topic.topic[each.value.topic].id
  ack_deadline_seconds       = local.push_seconds
  enable_message_ordering    = each.value.ordered
  message_retention_duration = "604800s"
  labels                     = local.labels

  depends_on = [
    google_cloud_run_v2_service_iam_member.push,
    google_pubsub_subscription.dead_letters, # A topic without a subscription keeps nothing.
    google_service_account_iam_member.agent_signs_pushes,
  ]

  push_config {
    push_endpoint = "${google_cloud_run_v2_service.service[each.key].uri}${each.value.path}"
    oidc_token {
      service_account_email = local.emails["push"]
      audience              = google_cloud_run_v2_service.service[each.key].uri
    }
  }

  retry_policy {
    minimum_backoff = "30s"
    maximum_backoff = "600s"
  }

  dead_letter_policy {
    dead_letter_topic     = google_pubsub_topic.topic[local.dead_letters[each.value.service]].id
    max_delivery_attempts = each.key == "detector" ? local.tick_attempts : 10
  }

  expiration_policy {
    ttl = "" # Never.
  }
}

resource "google_pubsub_subscription" "dead_letters" {
  for_each                   = local.dead_letters
  project                    = var.project
  name                       = each.value
  topic                      = google_pubsub_topic.topic[each.value].id
  ack_deadline_seconds       = 60
  message_retention_duration = "2678400s" # 31 days, the most that Pub/Sub allows.
  labels                     = local.labels

  expiration_policy {
    ttl = ""
  }
}

# Enabling the API does not always create Pub/Sub's agent, and a grant to a missing account fails.
resource "google_workload_identity_service_agent" "pubsub" {
  parent     = "projects/${local.number}/locations/global/serviceProducers/pubsub.googleapis.com"
  depends_on = [google_project_service.api]
}

resource "google_service_account_iam_member" "agent_signs_pushes" {
  count              = local.grants_push_account ? 1 : 0
  service_account_id = "projects/${var.project}/serviceAccounts/${local.emails["push"]}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.pubsub_agent
  depends_on         = [google_workload_identity_service_agent.pubsub]
}

# Without these two, Pub/Sub does not count attempts and never dead-letters.
resource "google_pubsub_topic_iam_member" "agent_forwards" {
  for_each   = local.dead_letters
  project    = var.project
  topic      = google_pubsub_topic.topic[each.value].name
  role       = "roles/pubsub.publisher"
  member     = local.pubsub_agent
  depends_on = [google_workload_identity_service_agent.pubsub]
}

resource "google_pubsub_subscription_iam_member" "agent_acknowledges" {
  for_each     = local.feeds
  project      = var.project
  subscription = google_pubsub_subscription.push[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = local.pubsub_agent
}
