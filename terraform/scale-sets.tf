# One function listens to every pool's scale set. It launches nothing: it tells each pool's scale-up when jobs wait.

locals {
  set_pools   = [for key, pool in local.pools : key if pool.scale_set != null]
  has_webhook = length(local.set_pools) < length(local.pools)
}

module "set_job_tags" {
  source       = "./modules/job-tag-rights"
  environments = [for key in local.set_pools : local.environments[key]]
}

module "scale_sets" {
  source = "./modules/function"
  count  = length(local.set_pools) > 0 ? 1 : 0

  name                = "${var.prefix}-scale-sets"
  kind                = "scale_sets"
  handler             = "scaleSetHandler"
  description         = "Listens to the pools' scale sets (routes ${local.routes_digest})"
  lambda              = local.lambda
  readable_parameters = concat(local.github.parameters, [aws_ssm_parameter.routes.name])
  schedules           = [{ expression = "rate(1 minute)" }]

  # It is billed for nearly every second of the month, so its memory sets its cost.
  memory_mb = 256

  # A set has one session at a time, so each run ends just before the next is due.
  timeout_seconds = 59
  serial          = true

  environment = merge(local.github.environment, {
    ENVIRONMENT                 = var.prefix
    PARAMETER_RUNNER_POOLS_NAME = aws_ssm_parameter.routes.name
    GITHUB_QUOTA_RESERVE        = local.github.scan_environment.GITHUB_QUOTA_RESERVE
  })

  rights = merge(module.set_job_tags.rights, {
    SendDispatches = { actions = ["sqs:SendMessage"], resources = [for key in local.set_pools : module.pool[key].build_queue.arn] }
  })
}
