# Which release of the runner the instances install. Only pools that the module boots need it.

locals {
  boots_instances      = anytrue([for pool in local.pools : pool.os != null])
  runner_release_count = local.boots_instances && module.inputs.runner_release.enabled ? 1 : 0
}

# The function writes the value. Terraform owns the parameter, so that it is tagged and goes with the deployment.
resource "aws_ssm_parameter" "runner_release" {
  count = local.runner_release_count

  name           = "/${var.prefix}/runner-release"
  type           = "String"
  insecure_value = "{}"
  tags           = var.tags

  lifecycle {
    ignore_changes = [insecure_value]
  }
}

module "runner_release" {
  source = "./modules/function"
  count  = local.runner_release_count

  name                = "${var.prefix}-runner-release"
  kind                = "runner_release"
  handler             = "runnerReleaseHandler"
  description         = "Stores the runner's current release and its checksums"
  lambda              = local.lambda
  uses_ledger         = false
  timeout_seconds     = 60
  memory_mb           = 256
  readable_parameters = aws_ssm_parameter.runner_release[*].name

  # The handler asks GitHub once an hour. The short schedule fills the parameter soon after an apply or a failure.
  schedules = [{ expression = "rate(2 minutes)" }]

  environment = {
    ENVIRONMENT                   = var.prefix
    PARAMETER_RUNNER_RELEASE_NAME = aws_ssm_parameter.runner_release[0].name
    RUNNER_RELEASE_VERSION        = module.inputs.runner_release.version
    RUNNER_RELEASES_URL           = module.inputs.runner_release.releases_url
  }

  rights = {
    StoreRelease = { actions = ["ssm:PutParameter"], resources = aws_ssm_parameter.runner_release[*].arn }
  }
}
