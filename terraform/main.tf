locals {
  lambda = {
    zip                  = coalesce(var.lambda_zip, "${path.module}/../dist/runners.zip")
    log_level            = var.log_level
    log_retention_days   = var.log_retention_days
    metrics_namespace    = var.metrics_namespace
    deployment           = var.prefix
    permissions_boundary = var.permissions_boundary_arn
    parameter_key_arn    = var.parameter_key_arn
    ledger               = one(module.ledger[*].table)
    tracing              = var.tracing
    vpc                  = module.inputs.lambda_vpc
    tags                 = var.tags
    sizes                = module.inputs.function_sizes
  }

  github = {
    parameters = concat(
      module.inputs.github_apps[*].id_parameter,
      module.inputs.github_apps[*].key_base64_parameter,
      compact(module.inputs.github_apps[*].installation_id_parameter),
      var.github_token_parameter[*],
    )
    environment = {
      PARAMETER_GITHUB_APP_ID_NAME              = join(":", module.inputs.github_apps[*].id_parameter)
      PARAMETER_GITHUB_APP_KEY_BASE64_NAME      = join(":", module.inputs.github_apps[*].key_base64_parameter)
      PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME = join(":", module.inputs.github_apps[*].installation_id_parameter)
      PARAMETER_GITHUB_TOKEN_NAME               = var.github_token_parameter
      GHES_URL                                  = var.ghes_url
      GITHUB_POINTS_PER_MINUTE                  = module.inputs.github_budget.points_per_minute
    }
    scan_environment = {
      GITHUB_SCAN_MAX_REQUESTS = module.inputs.github_budget.scan_max_requests
      GITHUB_QUOTA_RESERVE     = module.inputs.github_budget.quota_reserve
    }
  }

  environments = { for key in keys(local.pools) : key => "${var.prefix}-${key}" }

  functions = merge(
    { removed_pools = module.removed_pools },
    { for function in module.archive : "archive" => function },
    { for function in module.webhook : "webhook" => function },
    { for function in module.scale_sets : "scale_sets" => function },
    { for function in module.reconciler : "reconciler" => function },
    { for function in module.runner_release : "runner_release" => function },
    { for job_events in module.job_events : "job_events" => job_events.function },
    { for events in module.instance_events : "instance_events" => events.function },
  )
}

module "ledger" {
  source = "./modules/ledger"
  count  = module.inputs.ledger.enabled ? 1 : 0

  prefix = var.prefix
  tags   = var.tags
}

module "pool" {
  source   = "./modules/pool"
  for_each = local.pools

  prefix                = var.prefix
  environment           = local.environments[each.key]
  config                = each.value
  github                = local.github
  ssm_writes_per_second = min(var.ssm_writes_per_second, 5)
  job_denials           = module.job_denials.statements
  lambda                = local.lambda

  instances = {
    release_parameter    = one([for parameter in aws_ssm_parameter.runner_release : { name = parameter.name, arn = parameter.arn }])
    log_retention_days   = var.log_retention_days
    permissions_boundary = var.permissions_boundary_arn
    tags                 = var.tags
  }
}

module "job_events" {
  source = "./modules/job-events"
  count  = module.inputs.job_events == null ? 0 : 1

  prefix         = var.prefix
  event_bus_name = module.inputs.job_events.event_bus_name
  environments   = values(local.environments)
  lambda         = local.lambda
}

module "instance_events" {
  source = "./modules/instance-events"
  count  = module.inputs.instance_events.enabled ? 1 : 0

  prefix       = var.prefix
  environments = values(local.environments)
  github       = { parameters = local.github.parameters, environment = merge(local.github.environment, local.github.scan_environment) }
  routes       = { parameter = aws_ssm_parameter.routes.name, queue_arns = local.build_queue_arns }
  lambda       = local.lambda
}

module "monitoring" {
  source = "./modules/monitoring"

  name                  = var.prefix
  deployments           = [var.prefix]
  has_ledger            = module.inputs.ledger.enabled
  webhook_function_name = one(module.webhook[*].name)
  scale_sets            = one([for function in module.scale_sets : { function_name = function.name, environment = var.prefix }])
  metrics_namespace     = var.metrics_namespace
  alarms                = var.alarms
  github_quota_reserve  = module.inputs.github_budget.quota_reserve
  tags                  = var.tags

  instance_events_function_name = one(module.instance_events[*].function.name)
  unthrottled_function_names    = concat(module.webhook[*].name, [for pool in module.pool : pool.functions.scale_up.name if module.inputs.ledger.enabled])

  reconciler = one([
    for function in module.reconciler :
    { function_name = function.name, environment = var.prefix, reads_deliveries = module.inputs.reconciler.redeliver_webhooks }
  ])

  runner_release = one([
    for function in module.runner_release : {
      function_name = function.name
      environment   = var.prefix
      # GitHub Enterprise Server accepts old releases, so a pin does not run out there.
      pin_expires = module.inputs.runner_release.version != null && (var.ghes_url == null || can(regex("\\.ghe\\.com/*$", var.ghes_url)))
    }
  ])

  pools = {
    for key, pool in module.pool : local.environments[key] =>
    {
      build_queue_name        = pool.build_queue.name
      dead_letter_queue_names = pool.dead_letter_queue_names
      has_standby             = local.pools[key].has_standby
      bakes                   = local.pools[key].bake
    }
  }

  other_function_names = concat(
    [module.removed_pools.name],
    module.job_events[*].function.name,
    flatten([
      for pool in module.pool :
      [for role, function in pool.functions : function.name if !contains(["scale_up", "scale_down", "bake"], role)]
    ]),
  )
}
