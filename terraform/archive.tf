# Jobs and instances expire from the ledger after 35 days. This function keeps copies, for reports on earlier months.

module "archive" {
  source = "./modules/function"
  count  = module.inputs.ledger.enabled ? 1 : 0

  name            = "${var.prefix}-archive"
  kind            = "archive"
  handler         = "archiveHandler"
  description     = "Keeps the ledger's jobs and instances for reports on earlier months"
  lambda          = local.lambda
  timeout_seconds = 900
  environment     = { ENVIRONMENT = var.prefix, ENABLE_METRICS = false }
  rights          = {}

  # It has work once a week. The short schedule lets a large ledger take several runs.
  schedules = [{ expression = "rate(6 hours)" }]
}
