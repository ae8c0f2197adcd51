# This depends on no service, so it is known once the foundation is applied.
output "deployment" {
  description = "Where the images, config and secret values go, and what the config must agree with."
  value = {
    region             = var.region
    repository         = local.repository
    builder            = "projects/${var.project}/serviceAccounts/${local.emails["builder"]}"
    build_source       = "gs://${google_storage_bucket.build_source.name}/source"
    config             = local.config_url
    state              = local.state_url
    secrets            = { for name, secret in google_secret_manager_secret.notifier : name => secret.secret_id }
    scan_every_minutes = var.scan_every_minutes
    query_project      = local.query_project
    watched_projects   = var.watched_projects
    job_projects       = var.job_projects
    read_data_in       = var.read_data_in
    kms_key            = var.kms_key
    service_accounts   = var.service_accounts
    optional_services  = local.optional_services
  }
}

output "service_accounts" {
  description = "Each service's account, for grants that are made elsewhere."
  value       = { for name in concat(keys(local.services), local.optional_services) : name => local.emails[name] }
}

output "grants" {
  description = "The commands for the grants that the module leaves to others."
  value       = local.grant_commands
}

output "gateway_url" {
  description = "The gateway's address, for Slack's app and OpenLineage's clients. Null without one."
  value       = one([for name in local.gateways : google_cloud_run_v2_service.service[name].uri])
}

output "dashboard_url" {
  description = "The dashboard's address. Null without one."
  value       = var.dashboard.enabled ? local.dashboard_url : null
}
