module "housekeeper" {
  source = "../function"

  name            = "${var.environment}-housekeeper"
  kind            = "housekeeper"
  handler         = "ssmHousekeeper"
  description     = "Deletes tokens that no instance collected"
  lambda          = var.lambda
  timeout_seconds = 300
  memory_mb       = 256
  uses_ledger     = false
  schedules       = [{ expression = "rate(6 hours)" }]

  environment = {
    ENVIRONMENT           = var.environment
    SSM_CLEANUP_CONFIG    = jsonencode({ tokenPath = local.token_path, minimumDaysOld = 1 })
    SSM_WRITES_PER_SECOND = var.ssm_writes_per_second
  }

  rights = {
    ListTokens   = { actions = ["ssm:GetParametersByPath"], resources = [local.token_path_arn, "${local.token_path_arn}/*"] }
    DeleteTokens = { actions = ["ssm:DeleteParameter"], resources = ["${local.token_path_arn}/*"] }
  }
}
