# Earlier addresses, so that an upgrade replaces nothing. Terraform refuses a targeted apply that
# leaves out a move that is still to be made, so infra/deploy.py lists them too.

moved {
  from = google_project_iam_member.builder_logs
  to   = google_project_iam_member.builder_logs[0]
}

moved {
  from = google_service_account.builder
  to   = google_service_account.builder[0]
}

moved {
  from = google_service_account.push
  to   = google_service_account.push[0]
}

moved {
  from = google_service_account_iam_member.agent_signs_pushes
  to   = google_service_account_iam_member.agent_signs_pushes[0]
}

moved {
  from = google_cloud_run_v2_service.gateway[0]
  to   = google_cloud_run_v2_service.service["gateway"]
}

moved {
  from = google_cloud_run_v2_service.dashboard[0]
  to   = google_cloud_run_v2_service.service["dashboard"]
}

moved {
  from = google_secret_manager_secret.gateway["SLACK_SIGNING_SECRET"]
  to   = google_secret_manager_secret.notifier["SLACK_SIGNING_SECRET"]
}

moved {
  from = google_secret_manager_secret.gateway["TABLEWATCH_LINEAGE_KEY"]
  to   = google_secret_manager_secret.notifier["TABLEWATCH_LINEAGE_KEY"]
}
