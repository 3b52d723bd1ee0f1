locals {
  # The launch templates need these before the module exists, so they are chosen here.
  token_paths = { for pool in ["small", "large"] : pool => "/${var.prefix}/${pool}/tokens" }

  office_hours = {
    owner     = var.organization
    schedules = [{ expression = "cron(0/5 8-17 ? * MON-FRI *)", size = var.warm_runners }]
  }
}

module "runners" {
  source = "../.."

  prefix                   = var.prefix
  ghes_url                 = var.ghes_url
  webhook_secret_parameter = "${var.secrets_path}/webhook-secret"
  alarms                   = { actions = var.alarm_actions }

  github_apps = [{
    id_parameter         = "${var.secrets_path}/app-id"
    key_base64_parameter = "${var.secrets_path}/app-key-base64"
  }]

  runner_config = {
    small = {
      labels               = ["self-hosted", "linux", "x64", "small"]
      priority             = 1
      organization_runners = true

      launch_template = aws_launch_template.runner["small"]
      runner_role_arn = aws_iam_role.runner["small"].arn
      token_path      = local.token_paths.small
      subnet_ids      = var.subnet_ids
      instance_types  = ["m6i.large", "m6a.large", "m5.large"]
      maximum_count   = 20

      on_demand_failover_errors = ["InsufficientInstanceCapacity", "UnfulfillableCapacity"]
      job_retry                 = { max_attempts = 2 }
    }

    large = {
      labels               = ["self-hosted", "linux", "x64", "large"]
      organization_runners = true

      launch_template = aws_launch_template.runner["large"]
      runner_role_arn = aws_iam_role.runner["large"].arn
      token_path      = local.token_paths.large
      subnet_ids      = var.subnet_ids
      instance_types  = ["m6i.2xlarge"]
      capacity_type   = "on-demand"
      maximum_count   = 4

      warm_pool   = var.warm_runners > 0 ? local.office_hours : null
      idle_config = [{ cron = "* 8-17 * * 1-5", idleCount = var.warm_runners }]
    }
  }
}
