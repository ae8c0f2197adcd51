mock_provider "google" {
  source = "./tests/mocks"
}

variables {
  project          = "acme-ops"
  region           = "europe-west1"
  state_location   = "EU"
  watched_projects = ["acme-prod"]
  alarm_emails     = ["oncall@example.com"]
  gateway          = { slack_buttons = true, openlineage = true }
  dashboard        = { enabled = true, viewers = ["group:data@example.com"] }
}

run "earlier" {
  state_key = "deployment"
  module {
    source = "./tests/earlier"
  }
}

run "the_first_apply_of_an_upgrade_keeps_what_has_moved" {
  state_key = "deployment"
  plan_options {
    target = [
      terraform_data.foundation,
      google_project_iam_member.builder_logs,
      google_service_account.builder,
      google_service_account.push,
      google_service_account_iam_member.agent_signs_pushes,
      google_cloud_run_v2_service.gateway[0],
      google_cloud_run_v2_service.service["gateway"],
      google_cloud_run_v2_service.dashboard[0],
      google_cloud_run_v2_service.service["dashboard"],
      google_secret_manager_secret.gateway["SLACK_SIGNING_SECRET"],
      google_secret_manager_secret.gateway["TABLEWATCH_LINEAGE_KEY"],
      google_secret_manager_secret.notifier,
    ]
  }

  # The mock provider gives whatever it creates a random ID.
  assert {
    condition = run.earlier.ids == [
      google_project_iam_member.builder_logs[0].id,
      google_service_account.builder[0].id,
      google_service_account.push[0].id,
      google_service_account_iam_member.agent_signs_pushes[0].id,
      google_cloud_run_v2_service.service["gateway"].id,
      google_cloud_run_v2_service.service["dashboard"].id,
      google_secret_manager_secret.notifier["SLACK_SIGNING_SECRET"].id,
      google_secret_manager_secret.notifier["TABLEWATCH_LINEAGE_KEY"].id,
    ]
    error_message = "An upgrade must replace nothing."
  }

  assert {
    condition     = keys(google_cloud_run_v2_service.service) == ["dashboard", "gateway"]
    error_message = "The first apply must create no service, since its image may not exist yet."
  }
}
