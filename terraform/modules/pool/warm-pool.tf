locals {
  # A standby is replaced when the release changes. A launch template of the user's own installs a release of its choice.
  standby_release_parameter = var.config.has_standby && var.config.os != null ? one(var.instances.release_parameter[*].name) : null
}

module "warm_pool" {
  source = "../function"
  count  = var.config.warm_pool == null ? 0 : 1

  name                = "${var.environment}-warm-pool"
  kind                = "warm_pool"
  handler             = "adjustPool"
  description         = "Launches runners ahead of demand"
  lambda              = var.lambda
  timeout_seconds     = 60
  serial              = true
  readable_parameters = concat(local.launch_parameters, local.standby_release_parameter[*])

  schedules = [
    for schedule in var.config.warm_pool.schedules : {
      expression = schedule.expression
      time_zone  = schedule.time_zone
      input      = jsonencode(merge({ poolSize = schedule.size }, var.config.has_standby ? { standbySize = schedule.standby } : {}))
    }
  ]

  environment = merge(local.launch_environment, {
    RUNNER_OWNER                  = var.config.warm_pool.owner
    INCLUDE_BUSY_RUNNERS          = var.config.warm_pool.include_busy_runners
    RUNNER_BOOT_TIME_IN_MINUTES   = var.config.boot_time_minutes
    STANDBY_MAX_AGE_MINUTES       = var.config.warm_pool.standby_max_age_minutes
    PARAMETER_RUNNER_RELEASE_NAME = local.standby_release_parameter
  })

  rights = merge(local.launch_rights, {
    ReadLaunchTemplate = { actions = ["ec2:DescribeLaunchTemplateVersions"], resources = var.config.has_standby ? ["*"] : [] }
  })
}
