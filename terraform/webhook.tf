module "job_tags" {
  source       = "./modules/job-tag-rights"
  environments = values(local.environments)
}

module "webhook" {
  source = "./modules/function"
  count  = local.has_webhook ? 1 : 0

  name                = "${var.prefix}-webhook"
  kind                = "webhook"
  handler             = "webhookHandler"
  description         = "Turns GitHub's job events into dispatches (routes ${local.routes_digest})"
  lambda              = local.lambda
  readable_parameters = concat(var.webhook_secret_parameter[*], local.routing_parameters)

  # GitHub waits no longer for an answer.
  timeout_seconds = 10

  environment = merge(local.routing_environment, { PARAMETER_GITHUB_APP_WEBHOOK_SECRET = var.webhook_secret_parameter })

  rights = merge(module.job_tags.rights, {
    SendDispatches = { actions = ["sqs:SendMessage"], resources = local.build_queue_arns }
  })
}

# GitHub cannot sign AWS requests; the handler checks GitHub's own signature. The provider adds the public permissions.
resource "aws_lambda_function_url" "webhook" {
  count = local.has_webhook ? 1 : 0

  function_name      = module.webhook[0].name
  authorization_type = "NONE"
}

# An upgrade keeps the webhook, and with it the URL that the App has.
moved {
  from = module.webhook
  to   = module.webhook[0]
}

moved {
  from = aws_lambda_function_url.webhook
  to   = aws_lambda_function_url.webhook[0]
}
