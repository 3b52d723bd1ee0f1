module "ledger" {
  source = "../ledger"
  count  = module.inputs.ledger.enabled ? 1 : 0

  prefix = var.prefix
  tags   = var.tags
}

locals {
  ledger_policy_json = one([
    for table in module.ledger[*].table : jsonencode({
      Version   = "2012-10-17"
      Statement = [{ Sid = "UseLedger", Effect = "Allow", Action = table.actions, Resource = table.resources }]
    })
  ])
}

resource "aws_iam_role_policy" "ledger" {
  count = module.inputs.ledger.enabled ? length(module.inputs.ledger.role_names) : 0

  name   = "${var.prefix}-ledger"
  role   = module.inputs.ledger.role_names[count.index]
  policy = local.ledger_policy_json
}
