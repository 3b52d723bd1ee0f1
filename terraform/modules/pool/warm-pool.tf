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
  rights              = local.launch_rights

  schedules = [
    for schedule in var.config.warm_pool.schedules :
    { expression = schedule.expression, input = jsonencode({ poolSize = schedule.size }) }
  ]

  environment = merge(local.launch_environment, {
    RUNNER_OWNER                = var.config.warm_pool.owner
    INCLUDE_BUSY_RUNNERS        = var.config.warm_pool.include_busy_runners
    RUNNER_BOOT_TIME_IN_MINUTES = var.config.boot_time_minutes
  })
}
