mock_provider "google" {
  source = "./tests/mocks"
}

override_resource {
  target = google_service_account.service["dashboard"]
  values = { email = "tablewatch-dashboard@acme-ops.iam.gserviceaccount.com" }
}

variables {
  project          = "acme-ops"
  region           = "europe-west1"
  state_location   = "EU"
  watched_projects = ["acme-prod"]
  alarm_emails     = ["oncall@example.com"]
}

run "no_dashboard" {
  assert {
    condition = (
      !contains(keys(google_cloud_run_v2_service.service), "dashboard") && length(google_project_service.iap) == 0 &&
      !contains(keys(google_service_account.service), "dashboard") && output.dashboard_url == null &&
      !contains(google_cloud_run_v2_service.service["notifier"].template[0].containers[0].env[*].name, "TABLEWATCH_DASHBOARD_URL")
    )
    error_message = "By default there must be no dashboard, and no link to one."
  }
}

run "viewers_only" {
  variables {
    dashboard = { enabled = true, viewers = ["group:data@example.com"] }
  }

  assert {
    condition = (
      google_cloud_run_v2_service.service["dashboard"].iap_enabled &&
      google_cloud_run_v2_service.service["dashboard"].invoker_iam_disabled != true &&
      google_cloud_run_v2_service_iam_member.iap_invokes[0].member == "serviceAccount:service-123456789012@gcp-sa-iap.iam.gserviceaccount.com" &&
      one([for env in google_cloud_run_v2_service.service["dashboard"].template[0].containers[0].env : env.value if env.name == "TABLEWATCH_IAP_AUDIENCE"]) == "/projects/123456789012/locations/europe-west1/services/tablewatch-dashboard"
    )
    error_message = "Only IAP may call the dashboard, which must know its own audience."
  }

  assert {
    condition = (
      length(google_pubsub_topic_iam_member.dashboard) == 0 && !contains(keys(google_bigquery_dataset_access.state), "dashboard") &&
      google_bigquery_dataset_access.dashboard[0].role == "roles/bigquery.dataViewer" &&
      contains(keys(google_project_iam_member.run_queries), "dashboard") && contains(keys(google_storage_bucket_iam_member.config), "dashboard")
    )
    error_message = "Without actors, the dashboard's account must read the state and the config, and do no more."
  }

  assert {
    condition     = one([for env in google_cloud_run_v2_service.service["notifier"].template[0].containers[0].env : env.value if env.name == "TABLEWATCH_DASHBOARD_URL"]) == "https://tablewatch-dashboard-123456789012.europe-west1.run.app/"
    error_message = "Alerts must link to the dashboard with no further setting."
  }

  assert {
    condition     = google_cloud_run_v2_service.service["dashboard"].template[0].scaling[0].min_instance_count == 0 && output.deployment.optional_services == tolist(["dashboard"])
    error_message = "The dashboard must scale to zero, and `make deploy` must build it."
  }
}

run "actors" {
  variables {
    dashboard   = { enabled = true, viewers = ["group:data@example.com"], actors = ["user:oncall@example.com"] }
    make_grants = false
  }

  assert {
    condition     = keys(google_iap_web_cloud_run_service_iam_member.viewer) == ["group:data@example.com", "user:oncall@example.com"]
    error_message = "An actor must be able to open the dashboard."
  }

  assert {
    condition = (
      [for grant in google_pubsub_topic_iam_member.dashboard : grant.topic] == ["tablewatch-ticks", "tablewatch-transitions"] &&
      one([for env in google_cloud_run_v2_service.service["dashboard"].template[0].containers[0].env : env.value if env.name == "TABLEWATCH_DASHBOARD_ACTORS"]) == "user:oncall@example.com"
    )
    error_message = "The dashboard must know its actors, and reach the detector and the notifier for them."
  }

  assert {
    condition     = anytrue([for grant in output.grants : strcontains(grant, "tablewatch-dashboard@") && strcontains(grant, "bigquery.jobUser")])
    error_message = "A grant that is left to others must be printed for the dashboard too."
  }
}

run "a_group_cannot_be_an_actor" {
  command = plan
  variables {
    dashboard = { enabled = true, actors = ["group:data@example.com"] }
  }
  expect_failures = [var.dashboard]
}

run "it_cannot_be_public" {
  command = plan
  variables {
    dashboard = { enabled = true, viewers = ["allUsers"] }
  }
  expect_failures = [var.dashboard]
}

run "somebody_must_see_it" {
  command = plan
  variables {
    dashboard = { enabled = true }
  }
  expect_failures = [var.dashboard]
}
