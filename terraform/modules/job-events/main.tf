module "job_tags" {
  source       = "../job-tag-rights"
  environments = var.environments
}

module "function" {
  source = "../function"

  name            = "${var.prefix}-job-events"
  kind            = "job_events"
  handler         = "jobEventHandler"
  description     = "Tags each instance with the job that it runs"
  lambda          = var.lambda
  timeout_seconds = 30
  memory_mb       = 256
  rights          = module.job_tags.rights

  environment = {
    ENVIRONMENT            = var.prefix
    JOB_EVENT_ENVIRONMENTS = jsonencode(var.environments)
  }
}

resource "aws_cloudwatch_event_rule" "jobs" {
  name           = "${var.prefix}-job-events"
  event_bus_name = var.event_bus_name
  tags           = var.lambda.tags

  event_pattern = jsonencode({
    source      = ["github"]
    detail-type = ["workflow_job"]
    detail      = { action = var.lambda.ledger == null ? ["in_progress"] : ["queued", "in_progress", "completed"] }
  })
}

resource "aws_lambda_permission" "jobs" {
  function_name = module.function.name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.jobs.arn
}

resource "aws_cloudwatch_event_target" "jobs" {
  rule           = aws_cloudwatch_event_rule.jobs.name
  event_bus_name = var.event_bus_name
  arn            = module.function.arn

  depends_on = [aws_lambda_permission.jobs]
}
