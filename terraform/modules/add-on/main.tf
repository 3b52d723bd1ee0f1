locals {
  environments = coalesce(var.environments, [var.prefix])
}

module "job_events" {
  source = "../job-events"

  prefix         = var.prefix
  event_bus_name = var.event_bus_name
  environments   = local.environments

  lambda = {
    zip                  = coalesce(var.lambda_zip, "${path.module}/../../../dist/runners.zip")
    log_level            = var.log_level
    log_retention_days   = var.log_retention_days
    metrics_namespace    = var.metrics_namespace
    permissions_boundary = var.permissions_boundary_arn
    ledger               = one(module.ledger[*].table)
    tags                 = var.tags
  }
}

module "monitoring" {
  source = "../monitoring"

  name                 = var.prefix
  other_function_names = [module.job_events.function.name]
  metrics_namespace    = var.metrics_namespace
  handler_metrics      = var.handler_metrics
  alarms               = var.alarms
  github_quota_reserve = var.github_quota_reserve
  tags                 = var.tags

  pools = {
    for environment in local.environments : environment => {
      build_queue_name        = "${environment}-queued-builds"
      dead_letter_queue_names = lookup(var.dead_letter_queue_names, environment, [])
    }
  }
}
