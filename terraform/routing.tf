# Which pool takes which job. The webhook and the reconciler read the same table.

locals {
  # Nulls are left out, because the table must fit in one parameter.
  routes = jsonencode([
    for key, config in local.pools : { for name, value in {
      key                     = key
      environment             = local.environments[key]
      queueUrl                = module.pool[key].build_queue.url
      organizationRunners     = config.organization_runners
      maximumCount            = config.maximum_count
      bootTimeMinutes         = config.boot_time_minutes
      enterprise              = config.enterprise
      scaleSet                = module.pool[key].scale_set
      labelMatchers           = coalesce(config.label_matchers, [config.labels])
      exactMatch              = config.label_match != "any"
      bidirectionalLabelMatch = config.label_match == "equal" ? true : null
      priority                = config.priority
      enableDynamicLabels     = config.dynamic_labels != null
      dynamicLabelPolicy      = config.dynamic_labels
    } : name => value if value != null }
  ])

  routing_environment = {
    ENVIRONMENT                 = var.prefix
    PARAMETER_RUNNER_POOLS_NAME = aws_ssm_parameter.routes.name
    QUEUE_SELECTION_STRATEGY    = var.pool_selection

    PARAMETER_REPOSITORY_ALLOW_LIST_NAMES = join(",", coalescelist(aws_ssm_parameter.allow_list[*].name, [aws_ssm_parameter.default_allow_list.name]))
  }

  routing_parameters = [aws_ssm_parameter.routes.name, "${local.allow_list_path}/*"]

  # Part of each reader's description, so that a new table replaces the warm containers that cached the old one.
  routes_digest = substr(sha256(aws_ssm_parameter.routes.insecure_value), 0, 12)

  build_queue_arns = [for pool in module.pool : pool.build_queue.arn]
}

# A parameter, because a Lambda's whole environment holds only 4 KB.
resource "aws_ssm_parameter" "routes" {
  name           = "/${var.prefix}/pools"
  type           = "String"
  tier           = "Intelligent-Tiering"
  insecure_value = local.routes
  tags           = var.tags

  lifecycle {
    precondition {
      condition     = length(local.routes) <= 8192
      error_message = "The routing table of runner_config is over SSM's 8 KB. Split the pools over two deployments."
    }

    # GitHub gives a set's runner any job that its runner group allows, so the list would be broken without a word.
    precondition {
      condition = length(var.repository_allow_list) == 0 || alltrue([
        for key in local.set_pools : local.pools[key].enterprise != null || anytrue([
          for pair in setproduct([lower(local.pools[key].scale_set.owner)], var.repository_allow_list) :
          contains(["*/*", "${split("/", pair[0])[0]}/*", pair[0]], lower(pair[1]))
        ])
      ])
      error_message = "repository_allow_list cannot narrow a scale set. List the set's whole owner, and choose its repositories in the runner group."
    }
  }
}
