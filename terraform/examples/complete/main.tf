locals {
  office_hours = {
    owner = var.organization
    schedules = [{
      expression = "cron(0/5 8-17 ? * MON-FRI *)"
      time_zone  = "Europe/Dublin"
      size       = var.warm_runners
      standby    = var.standby_instances
    }]
  }
}

module "runners" {
  source = "../.."

  prefix                   = var.prefix
  ghes_url                 = var.ghes_url
  webhook_secret_parameter = "${var.secrets_path}/webhook-secret"
  alarms                   = { actions = var.alarm_actions }

  runner_release = var.runner_release

  github_apps = [{
    id_parameter         = "${var.secrets_path}/app-id"
    key_base64_parameter = "${var.secrets_path}/app-key-base64"
  }]

  runner_config = {
    small = {
      labels               = ["self-hosted", "linux", "x64", "small"]
      priority             = 1
      organization_runners = true

      os             = "amazon-linux-2023"
      token_path     = "/${var.prefix}/small/tokens"
      subnet_ids     = var.subnet_ids
      instance_types = ["m6i.large", "m6a.large", "m5.large"]
      maximum_count  = 20

      on_demand_failover_errors = ["InsufficientInstanceCapacity", "UnfulfillableCapacity"]
      job_retry                 = { max_attempts = 2 }
    }

    large = {
      labels               = ["self-hosted", "linux", "x64", "large"]
      organization_runners = true

      os             = "amazon-linux-2023"
      token_path     = "/${var.prefix}/large/tokens"
      docker         = true
      disk_gb        = 100
      post_install   = "dnf install --assumeyes gcc make"
      subnet_ids     = var.subnet_ids
      instance_types = ["m6i.2xlarge"]
      capacity_type  = "on-demand"
      maximum_count  = 4

      warm_pool = var.warm_runners + var.standby_instances > 0 ? local.office_hours : null
    }
  }
}
