mock_provider "google" {
  source = "./tests/mocks"
}

override_resource {
  target = google_service_account.service["gateway"]
  values = { email = "tablewatch-gateway@acme-ops.iam.gserviceaccount.com" }
}

variables {
  project          = "acme-ops"
  region           = "europe-west1"
  state_location   = "EU"
  watched_projects = ["acme-prod"]
  alarm_emails     = ["oncall@example.com"]
}

run "no_gateway" {
  assert {
    condition = (
      !contains(keys(google_cloud_run_v2_service.service), "gateway") && length(google_pubsub_topic_iam_member.notifier_accepts) == 0 &&
      !contains(keys(google_service_account.service), "gateway") && output.gateway_url == null
    )
    error_message = "By default there must be no gateway, and no account or grant for one."
  }
}

run "gateway_for_slack" {
  variables {
    gateway = { slack_buttons = true }
  }

  assert {
    condition     = [for grant in google_pubsub_topic_iam_member.gateway : grant.topic] == ["tablewatch-transitions"]
    error_message = "For Slack alone, the gateway may publish only to the notifier."
  }

  assert {
    condition     = google_pubsub_topic_iam_member.notifier_accepts[0].topic == "tablewatch-ticks"
    error_message = "The notifier must be able to pass Expected on to the detector."
  }

  assert {
    condition = !anytrue([
      for who in concat(
        values(google_bigquery_dataset_access.state)[*].user_by_email,
        values(google_storage_bucket_iam_member.config)[*].member,
        values(google_project_iam_member.run_queries)[*].member,
        values(google_secret_manager_secret_iam_member.notifier)[*].member,
      ) : strcontains(who, "gateway")
    ])
    error_message = "The gateway must not reach the state, the config, BigQuery or the notifier's secrets."
  }

  assert {
    condition = (
      google_cloud_run_v2_service.service["gateway"].template[0].service_account == "tablewatch-gateway@acme-ops.iam.gserviceaccount.com" &&
      output.deployment.optional_services == tolist(["gateway"]) && contains(keys(output.deployment.secrets), "SLACK_SIGNING_SECRET")
    )
    error_message = "The gateway must run as its own account, and `make deploy` must build it and fill its secret."
  }
}

run "gateway_for_openlineage" {
  variables {
    gateway = { openlineage = true }
  }

  assert {
    condition     = [for grant in google_pubsub_topic_iam_member.gateway : grant.topic] == ["tablewatch-pipeline-events"]
    error_message = "For OpenLineage alone, the gateway may publish only events."
  }

  assert {
    condition = anytrue([
      for env in google_cloud_run_v2_service.service["gateway"].template[0].containers[0].env :
      env.name == "TABLEWATCH_LINEAGE_ONLY" && env.value == "true"
    ])
    error_message = "Unless it is told that it serves only OpenLineage, it will not start without Slack's secret."
  }
}
