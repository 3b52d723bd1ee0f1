locals {
  lambda = {
    zip                  = coalesce(var.lambda_zip, "${path.module}/../../../dist/runners.zip")
    log_level            = var.log_level
    log_retention_days   = var.log_retention_days
    metrics_namespace    = var.metrics_namespace
    permissions_boundary = var.permissions_boundary_arn
    parameter_key_arn    = try(module.inputs.instance_events.parameter_key_arn, null)
    ledger               = one(module.ledger[*].table)
    tags                 = var.tags
  }
}

module "job_events" {
  source = "../job-events"

  prefix         = var.prefix
  event_bus_name = var.event_bus_name
  environments   = local.environments
  lambda         = local.lambda
}

module "instance_events" {
  source = "../instance-events"
  count  = module.inputs.instance_events == null ? 0 : 1

  prefix       = var.prefix
  environments = local.environments
  lambda       = local.lambda

  github = {
    parameters = [module.inputs.instance_events.app_id_parameter, module.inputs.instance_events.app_key_base64_parameter]
    environment = {
      PARAMETER_GITHUB_APP_ID_NAME         = module.inputs.instance_events.app_id_parameter
      PARAMETER_GITHUB_APP_KEY_BASE64_NAME = module.inputs.instance_events.app_key_base64_parameter
      GHES_URL                             = module.inputs.instance_events.ghes_url
    }
  }
}

module "monitoring" {
  source = "../monitoring"

  name                 = var.prefix
  deployments          = distinct(concat([var.prefix], local.environments))
  has_ledger           = module.inputs.ledger.enabled
  other_function_names = [module.job_events.function.name]
  metrics_namespace    = var.metrics_namespace
  handler_metrics      = var.handler_metrics
  alarms               = var.alarms
  github_quota_reserve = var.github_quota_reserve
  tags                 = var.tags

  instance_events_function_name = one(module.instance_events[*].function.name)

  pools = {
    for environment in local.environments : environment => {
      build_queue_name        = "${environment}-queued-builds"
      dead_letter_queue_names = lookup(var.dead_letter_queue_names, environment, [])
    }
  }
}
