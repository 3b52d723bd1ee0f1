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
  readable_parameters = local.launch_parameters

  schedules = [
    for schedule in var.config.warm_pool.schedules : {
      expression = schedule.expression
      time_zone  = schedule.time_zone
      input      = jsonencode(merge({ poolSize = schedule.size }, var.config.has_standby ? { standbySize = schedule.standby } : {}))
    }
  ]

  environment = merge(local.launch_environment, {
    RUNNER_OWNER            = try(var.config.scale_set.owner, var.config.warm_pool.owner)
    INCLUDE_BUSY_RUNNERS    = var.config.warm_pool.include_busy_runners
    STANDBY_MAX_AGE_MINUTES = var.config.warm_pool.standby_max_age_minutes
  })

  rights = local.launch_rights
}
