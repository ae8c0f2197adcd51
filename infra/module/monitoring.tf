# Alarms about Tablewatch itself. Cloud Monitoring sends them, so they work when ours do not.

locals {
  alarm_channels = concat(values(google_monitoring_notification_channel.email)[*].name, tolist(var.alarm_channels))

  # One missed scan is forgiven, but a policy on a log-based metric sees a day back at most.
  silence_minutes = min(2 * var.scan_every_minutes, 1440)
  # Time for a late scan to finish, and for a new deployment to complete its first.
  grace_minutes = 30
}

resource "google_monitoring_notification_channel" "email" {
  for_each     = var.alarm_emails
  project      = var.project
  display_name = "Tablewatch: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }
  depends_on   = [google_project_service.api]
}

resource "google_logging_metric" "scan_complete" {
  project     = var.project
  name        = "tablewatch_scan_complete"
  description = "Scans that passed through all three of Tablewatch's services."
  depends_on  = [google_project_service.api]
  filter = join(" AND ", [
    "resource.type=\"cloud_run_revision\"",
    "resource.labels.service_name=\"tablewatch-notifier\"",
    "jsonPayload.event=\"scan_complete\"",
  ])

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = "INT64"
  }
}

resource "google_monitoring_alert_policy" "no_scan" {
  project               = var.project
  display_name          = "Tablewatch has stopped scanning"
  combiner              = "OR"
  severity              = "CRITICAL"
  notification_channels = local.alarm_channels
  depends_on            = [google_cloud_scheduler_job.job]

  conditions {
    display_name = "No complete scan for ${local.silence_minutes + local.grace_minutes} minutes"

    # Not a metric-absence condition, which stays silent if no scan has ever completed.
    condition_prometheus_query_language {
      query               = "absent(sum(increase(logging_googleapis_com:user_${google_logging_metric.scan_complete.name}{monitored_resource=\"cloud_run_revision\"}[${local.silence_minutes}m])) > 0)"
      duration            = "${local.grace_minutes * 60}s"
      evaluation_interval = "60s"

      # A new metric can take ten minutes to be known to Cloud Monitoring.
      disable_metric_validation = true
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "No table is being checked, so silence does not mean health. Run `tablewatch doctor`, and read the logs of the Cloud Run services `tablewatch-*` in ${var.project}."
  }
}

resource "google_monitoring_alert_policy" "dead_letters" {
  project               = var.project
  display_name          = "Tablewatch has a dead letter"
  combiner              = "OR"
  severity              = "WARNING"
  notification_channels = local.alarm_channels

  conditions {
    display_name = "A message waits in a dead-letter subscription"

    condition_threshold {
      comparison      = "COMPARISON_GT"
      threshold_value = 0
      duration        = "60s"
      filter = join(" AND ", [
        "resource.type=\"pubsub_subscription\"",
        "metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\"",
        "resource.labels.subscription_id=one_of(${join(",", formatlist("%q", values(google_pubsub_subscription.dead_letters)[*].name))})",
      ])

      aggregations {
        alignment_period   = "60s" # A longer period would still count a message that has been dealt with.
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "A service gave up on a message. `tablewatch dlq list` shows it; fix the cause, then replay or drop it."
  }
}

resource "google_logging_metric" "send_failed" {
  project     = var.project
  name        = "tablewatch_send_failed"
  description = "Times that the notifier found a destination still failing after 90 minutes."
  depends_on  = [google_project_service.api]
  filter = join(" AND ", [
    "resource.type=\"cloud_run_revision\"",
    "resource.labels.service_name=\"tablewatch-notifier\"",
    "jsonPayload.event=\"undelivered\"",
  ])

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = "INT64"
  }
}

resource "google_monitoring_alert_policy" "undelivered" {
  project               = var.project
  display_name          = "Tablewatch cannot deliver an alert"
  combiner              = "OR"
  severity              = "CRITICAL"
  notification_channels = local.alarm_channels

  conditions {
    display_name = "Sends have been failing for 90 minutes"

    # The notifier times the outage, and logs it at every wake-up while it lasts. A duration here
    # would add the query's window to the outage, and fire after a short one has ended.
    condition_prometheus_query_language {
      query                     = "sum(increase(logging_googleapis_com:user_${google_logging_metric.send_failed.name}{monitored_resource=\"cloud_run_revision\"}[15m])) > 0"
      duration                  = "0s"
      evaluation_interval       = "60s"
      disable_metric_validation = true
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "Alerts are waiting for a destination that refuses them. `tablewatch status` names it and its error."
  }
}
