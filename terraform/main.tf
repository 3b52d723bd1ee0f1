locals {
  lambda = {
    zip                  = coalesce(var.lambda_zip, "${path.module}/../dist/runners.zip")
    log_level            = var.log_level
    log_retention_days   = var.log_retention_days
    metrics_namespace    = var.metrics_namespace
    permissions_boundary = var.permissions_boundary_arn
    parameter_key_arn    = var.parameter_key_arn
    ledger               = one(module.ledger[*].table)
    tracing              = var.tracing
    vpc                  = var.lambda_vpc
    tags                 = var.tags
    sizes                = var.function_sizes
  }

  github = {
    parameters = concat(
      var.github_apps[*].id_parameter,
      var.github_apps[*].key_base64_parameter,
      compact(var.github_apps[*].installation_id_parameter),
    )
    environment = {
      PARAMETER_GITHUB_APP_ID_NAME              = join(":", var.github_apps[*].id_parameter)
      PARAMETER_GITHUB_APP_KEY_BASE64_NAME      = join(":", var.github_apps[*].key_base64_parameter)
      PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME = join(":", var.github_apps[*].installation_id_parameter)
      GHES_URL                                  = var.ghes_url
      GITHUB_POINTS_PER_MINUTE                  = var.github_budget.points_per_minute
    }
    scan_environment = {
      GITHUB_SCAN_MAX_REQUESTS = var.github_budget.scan_max_requests
      GITHUB_QUOTA_RESERVE     = var.github_budget.quota_reserve
    }
  }

  environments = { for key in keys(var.runner_config) : key => "${var.prefix}-${key}" }

  function_kinds = [
    "housekeeper", "instance_events", "job_events", "job_retry", "reconciler", "runner_release", "scale_down", "scale_up", "warm_pool", "webhook",
  ]

  functions = merge(
    { webhook = module.webhook },
    { for function in module.reconciler : "reconciler" => function },
    { for function in module.runner_release : "runner_release" => function },
    { for job_events in module.job_events : "job_events" => job_events.function },
    { for events in module.instance_events : "instance_events" => events.function },
  )
}

module "ledger" {
  source = "./modules/ledger"
  count  = var.ledger.enabled ? 1 : 0

  prefix = var.prefix
  tags   = var.tags
}

module "pool" {
  source   = "./modules/pool"
  for_each = local.pools

  environment           = local.environments[each.key]
  config                = each.value
  github                = local.github
  reconciler_enabled    = var.reconciler.enabled
  ssm_writes_per_second = var.ssm_writes_per_second
  lambda                = local.lambda

  instances = {
    release_parameter    = one([for parameter in aws_ssm_parameter.runner_release : { name = parameter.name, arn = parameter.arn }])
    secret_parameters    = concat(var.github_apps[*].key_base64_parameter, [var.webhook_secret_parameter])
    log_retention_days   = var.log_retention_days
    permissions_boundary = var.permissions_boundary_arn
    tags                 = var.tags
  }
}

module "job_events" {
  source = "./modules/job-events"
  count  = var.job_events == null ? 0 : 1

  prefix         = var.prefix
  event_bus_name = var.job_events.event_bus_name
  environments   = values(local.environments)
  lambda         = local.lambda
}

module "instance_events" {
  source = "./modules/instance-events"
  count  = var.instance_events.enabled ? 1 : 0

  prefix       = var.prefix
  environments = values(local.environments)
  github       = { parameters = local.github.parameters, environment = local.github.environment }
  lambda       = local.lambda
}

module "monitoring" {
  source = "./modules/monitoring"

  name                  = var.prefix
  webhook_function_name = module.webhook.name
  reconciler            = one([for function in module.reconciler : { function_name = function.name, environment = var.prefix }])
  metrics_namespace     = var.metrics_namespace
  alarms                = var.alarms
  github_quota_reserve  = var.github_budget.quota_reserve
  tags                  = var.tags

  instance_events_function_name = one(module.instance_events[*].function.name)
  unthrottled_function_names    = concat([module.webhook.name], [for pool in module.pool : pool.functions.scale_up.name if var.ledger.enabled])

  runner_release = one([
    for function in module.runner_release : {
      function_name = function.name
      environment   = var.prefix
      # GitHub Enterprise Server accepts old releases, so a pin does not run out there.
      pin_expires = var.runner_release.version != null && (var.ghes_url == null || can(regex("\\.ghe\\.com/*$", var.ghes_url)))
    }
  ])

  pools = {
    for key, pool in module.pool : local.environments[key] =>
    { build_queue_name = pool.build_queue.name, dead_letter_queue_names = pool.dead_letter_queue_names, has_standby = local.pools[key].has_standby }
  }

  other_function_names = concat(
    module.job_events[*].function.name,
    flatten([
      for pool in module.pool :
      [for role, function in pool.functions : function.name if !contains(["scale_up", "scale_down"], role)]
    ]),
  )
}
