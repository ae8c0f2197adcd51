# Every Cloud Run service.

locals {
  # A request may take 1 GiB and all of a CPU, so by default it has an instance to itself.
  service_defaults = {
    ingress              = "INGRESS_TRAFFIC_INTERNAL_ONLY"
    invoker_iam_disabled = null
    iap_enabled          = null
    min_instances        = 0
    concurrency          = 1
    memory               = "2Gi"
    timeout_seconds      = local.push_seconds
    probe_seconds        = 2
    startup_seconds      = 120
    env                  = local.state_env
    secrets              = toset([])
  }

  # How each differs. `service` names its image and account, where those are another's.
  service_settings = merge(
    {
      detector = {
        max_instances = local.services.detector.instances
        env           = merge(local.state_env, { TABLEWATCH_PIPELINE_PROJECTS = join(",", local.pipeline_projects) })
      }
      # Pipeline events have a service of their own, so that they never keep a tick waiting. Its
      # one instance commits them in batches, which a second would only race.
      detector-events = {
        service       = "detector"
        max_instances = 1
        concurrency   = 200
        env           = merge(local.state_env, { TABLEWATCH_THREADS = "203" })
      }
      statuslog = { max_instances = local.services.statuslog.instances }
      notifier = {
        max_instances = local.services.notifier.instances
        secrets       = var.secrets
        env = merge(
          local.state_env,
          { for sender in var.email_from[*] : "EMAIL_FROM" => sender },
          var.dashboard.enabled ? { TABLEWATCH_DASHBOARD_URL = local.dashboard_url } : {},
        )
      }
    },
    { for name in local.gateways : name => local.gateway_service },
    { for name in local.dashboards : name => local.dashboard_service },
  )
}

resource "google_cloud_run_v2_service" "service" {
  for_each             = { for name, own in local.service_settings : name => merge(local.service_defaults, { service = name }, own) }
  project              = var.project
  location             = var.region
  name                 = "tablewatch-${each.key}"
  ingress              = each.value.ingress
  invoker_iam_disabled = each.value.invoker_iam_disabled
  iap_enabled          = each.value.iap_enabled
  deletion_protection  = false # It holds nothing, and one that failed to start must be replaceable.
  labels               = local.labels
  depends_on           = [terraform_data.foundation]

  # The lower of the service's and the revision's maximum applies, and a new project may default
  # the service's to 3.
  scaling {
    max_instance_count = each.value.max_instances
  }

  template {
    encryption_key  = var.kms_key
    service_account = local.emails[each.value.service]
    timeout         = "${each.value.timeout_seconds}s"

    max_instance_request_concurrency = each.value.concurrency

    scaling {
      min_instance_count = each.value.min_instances
      max_instance_count = each.value.max_instances
    }

    dynamic "vpc_access" {
      for_each = var.network[*]
      content {
        egress = vpc_access.value.egress
        network_interfaces {
          subnetwork = vpc_access.value.subnetwork
          tags       = vpc_access.value.tags
        }
      }
    }

    containers {
      image = "${local.repository}/${each.value.service}:latest"

      resources {
        limits            = { cpu = "1", memory = each.value.memory }
        cpu_idle          = true
        startup_cpu_boost = true
      }

      # gunicorn opens its port before it loads the app, so the default probe, which only
      # connects, would pass a revision that cannot start.
      startup_probe {
        period_seconds    = each.value.probe_seconds
        timeout_seconds   = each.value.probe_seconds
        failure_threshold = each.value.startup_seconds / each.value.probe_seconds
        http_get {
          path = "/health"
        }
      }

      dynamic "env" {
        for_each = merge({ GOOGLE_CLOUD_PROJECT = var.project }, each.value.env)
        content {
          name  = env.key
          value = env.value
        }
      }

      dynamic "env" {
        for_each = each.value.secrets
        content {
          name = env.key
          value_source {
            secret_key_ref {
              secret  = google_secret_manager_secret.notifier[env.key].secret_id
              version = "latest"
            }
          }
        }
      }
    }
  }

  # Releases are rolled out with gcloud, a service at a time, and an apply must not undo one.
  lifecycle {
    ignore_changes = [template[0].containers[0].image, client, client_version]
  }
}
