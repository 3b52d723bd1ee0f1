# A pool with an `os` gets its launch template and role from the module. Any other pool brings them.

module "instances" {
  source = "../instances"
  count  = var.config.os == null ? 0 : 1

  environment        = var.environment
  config             = var.config
  token_path         = local.token_path
  runner_policy_json = local.runner_policy_json
  deployment         = var.instances
}

locals {
  launch_template = var.config.os == null ? var.config.launch_template : module.instances[0].launch_template
  runner_role_arn = var.config.os == null ? var.config.runner_role_arn : module.instances[0].role.arn
  image_parameter = var.config.ami_id_parameter != null ? var.config.ami_id_parameter : one(module.instances[*].image_parameter)

  # EC2 looks up an image of the form `resolve:ssm:NAME`, or `resolve:ssm:NAME:VERSION`, with the rights of whoever launches.
  template_image         = var.config.os == null ? var.config.launch_template.image_id : var.config.image_id
  image_alias_parameters = try(regex("^resolve:ssm:((?:arn:(?:[^:]*:){4})?[^:]+)", local.template_image), [])

  collect_token_statement = {
    Sid       = "CollectOwnToken"
    Effect    = "Allow"
    Action    = ["ssm:GetParameter", "ssm:DeleteParameter"]
    Resource  = ["${local.token_path_arn}/*"]
    Condition = { StringLike = { "ec2:SourceInstanceARN" = ["*/$${aws:ResourceTag/InstanceId}"] } }
  }

  runner_policy_json = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [local.collect_token_statement],
      [for statement in [local.stop_self_statement] : statement if var.config.has_standby],
      [for statement in [local.stop_self_as_bake_statement] : statement if var.config.bake],
      var.job_denials,
    )
  })
}
