# A pool's scale-down goes with the pool. This function takes over the instances and tokens that the pool leaves behind,
# and the images of a pool that no longer bakes.

data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  arn_format = "arn:${data.aws_partition.current.partition}:%s:${data.aws_region.current.region}:${data.aws_caller_identity.current.account_id}:%s"

  # Terraform does not know which pools there were, so IAM can go only by the prefix. The handler goes by the routing
  # table's history, which tells this deployment's instances from those of one whose prefix starts the same.
  like_a_former_pool = {
    StringLike      = { "ec2:ResourceTag/ghr:environment" = ["${var.prefix}-*"] }
    StringNotEquals = { "ec2:ResourceTag/ghr:environment" = values(local.environments) }
  }

  baked_by_this_deployment = { StringEquals = { "ec2:ResourceTag/ghr:bake_deployment" = [var.prefix] } }
}

module "removed_pools" {
  source = "./modules/function"

  name                = "${var.prefix}-removed-pools"
  kind                = "removed_pools"
  handler             = "removedPoolsHandler"
  description         = "Terminates the instances of removed pools once they are confirmed idle"
  lambda              = local.lambda
  readable_parameters = concat(local.github.parameters, [aws_ssm_parameter.routes.name])
  schedules           = [{ expression = "rate(1 minute)" }]

  # A run ends before the next is due, so it needs no reserved concurrency, which an account may not have to spare.
  timeout_seconds = 55

  # A removed pool's settings are gone, so the most patient of those that remain stand in. 15 minutes suit Windows.
  environment = merge(local.github.environment, local.github.scan_environment, {
    ENVIRONMENT                          = var.prefix
    PARAMETER_RUNNER_POOLS_NAME          = aws_ssm_parameter.routes.name
    BAKING_ENVIRONMENTS                  = join(",", [for key, pool in local.pools : local.environments[key] if pool.bake])
    DRY_RUN                              = alltrue(values(local.pools)[*].scale_down_dry_run)
    RUNNER_BOOT_TIME_IN_MINUTES          = max(15, values(local.pools)[*].boot_time_minutes...)
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS = max(300, values(local.pools)[*].scale_down_idle_confirmation_seconds...)
    SCALE_DOWN_HUNG_GRACE_MINUTES        = max(180, values(local.pools)[*].scale_down_hung_grace_minutes...)

    # Each metric is billed by the month, and these would nearly always be zero.
    ENABLE_METRICS = false
  })

  rights = {
    ReadEarlierRoutes = { actions = ["ssm:GetParameterHistory"], resources = [aws_ssm_parameter.routes.arn] }
    DescribeInstances = { actions = ["ec2:DescribeInstances"], resources = ["*"] }
    TerminateInstances = {
      actions    = ["ec2:TerminateInstances"]
      resources  = [format(local.arn_format, "ec2", "instance/*")]
      conditions = local.like_a_former_pool
    }
    TagInstances = {
      actions   = ["ec2:CreateTags", "ec2:DeleteTags"]
      resources = [format(local.arn_format, "ec2", "instance/*")]
      conditions = merge(local.like_a_former_pool, {
        "ForAllValues:StringLike" = { "aws:TagKeys" = ["ghr:*"] }
        # DeleteTags with no keys removes every tag, and would pass the test above.
        Null = { "aws:TagKeys" = ["false"] }
      })
    }
    DescribeImages = { actions = ["ec2:DescribeImages", "ec2:DescribeSnapshots"], resources = ["*"] }
    TerminateBakes = {
      actions    = ["ec2:TerminateInstances"]
      resources  = [format(local.arn_format, "ec2", "instance/*")]
      conditions = merge(local.baked_by_this_deployment, { Null = { "ec2:ResourceTag/ghr:environment" = ["true"] } })
    }
    RemoveImages = {
      actions    = ["ec2:DeregisterImage", "ec2:DeleteSnapshot"]
      resources  = formatlist("arn:${data.aws_partition.current.partition}:ec2:${data.aws_region.current.region}:*:%s/*", ["image", "snapshot"])
      conditions = local.baked_by_this_deployment
    }
    ListTokens   = { actions = ["ssm:GetParametersByPath"], resources = [format(local.arn_format, "ssm", "parameter/${var.prefix}-*/tokens")] }
    DeleteTokens = { actions = ["ssm:DeleteParameter"], resources = [format(local.arn_format, "ssm", "parameter/${var.prefix}-*/tokens/*")] }
  }
}
