# The function that bakes the pool's image. It has no key to GitHub, and cannot store a token or touch a runner's instance.

locals {
  bake_recipe = var.config.bake ? module.instances[0].recipe : null

  # A runner's instance always has `ghr:environment`, and a bake's never has.
  is_a_bake = { Null = { "ec2:ResourceTag/ghr:bake" = ["false"], "ec2:ResourceTag/ghr:environment" = ["true"] } }

  baked_for_this_pool  = { StringEquals = { "ec2:ResourceTag/ghr:bake_pool" = [var.environment] } }
  tagged_for_this_pool = { StringEquals = { "aws:RequestTag/ghr:bake_pool" = [var.environment] } }
  images_and_snapshots = ["${local.any_owner_ec2_arn}:image/*", "${local.any_owner_ec2_arn}:snapshot/*"]

  stop_self_as_bake_statement = merge(local.stop_self_statement, {
    Sid       = "StopSelfAsBake"
    Condition = merge(local.stop_self_statement.Condition, local.is_a_bake)
  })
}

module "bake" {
  source = "../function"
  count  = var.config.bake ? 1 : 0

  name                = "${var.environment}-bake"
  kind                = "bake"
  handler             = "bakeHandler"
  description         = "Keeps an image with everything installed"
  lambda              = var.lambda
  readable_parameters = local.machine_parameters
  schedules           = [{ expression = "rate(1 minute)" }]

  # Runs may overlap, so it needs no reserved concurrency.
  timeout_seconds = 55
  memory_mb       = 256

  environment = merge(local.machine_environment, {
    ENVIRONMENT     = var.environment
    BAKE_DEPLOYMENT = var.prefix
    BAKE_IMAGE_TAGS = jsonencode(module.instances[0].tags)
  })

  rights = merge(local.machine_rights, {
    DescribeBakes = { actions = ["ec2:DescribeInstances", "ec2:DescribeImages", "ec2:DescribeSnapshots"], resources = ["*"] }
    LaunchBakes = {
      actions    = local.launch_actions
      resources  = ["${local.ec2_arn}:instance/*", "${local.ec2_arn}:fleet/*"]
      conditions = merge(local.tagged_for_this_pool, { Null = { "aws:RequestTag/ghr:environment" = ["true"] } })
    }
    ImageAndTerminateBakes = {
      actions    = ["ec2:CreateImage", "ec2:TerminateInstances"]
      resources  = ["${local.ec2_arn}:instance/*"]
      conditions = merge(local.baked_for_this_pool, local.is_a_bake)
    }
    CreateImages = { actions = ["ec2:CreateImage"], resources = local.images_and_snapshots, conditions = local.tagged_for_this_pool }
    TagNewImages = {
      actions    = ["ec2:CreateTags"]
      resources  = local.images_and_snapshots
      conditions = { StringEquals = { "ec2:CreateAction" = ["CreateImage"] } }
    }
    RemoveImages = {
      actions    = ["ec2:DeregisterImage", "ec2:DeleteSnapshot"]
      resources  = local.images_and_snapshots
      conditions = local.baked_for_this_pool
    }
  })
}
