# EventBridge's rules know only UTC. So if any schedule has a time zone, all of the function's schedules use the Scheduler.
# Either kind is made enabled, and is then left as it is, so that an apply does not undo `runnerctl pause`.
locals {
  uses_scheduler = anytrue([for schedule in var.schedules : schedule.time_zone != null])
  rule_count     = local.uses_scheduler ? 0 : length(var.schedules)
}

resource "aws_cloudwatch_event_rule" "schedule" {
  count = local.rule_count

  name                = "${var.name}-${count.index}"
  schedule_expression = var.schedules[count.index].expression
  state               = "ENABLED"
  tags                = var.lambda.tags

  lifecycle {
    ignore_changes = [state]
  }
}

resource "aws_lambda_permission" "schedule" {
  count = local.rule_count

  function_name = aws_lambda_function.this.function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.schedule[count.index].arn
}

resource "aws_cloudwatch_event_target" "schedule" {
  count = local.rule_count

  rule  = aws_cloudwatch_event_rule.schedule[count.index].name
  arn   = aws_lambda_function.this.arn
  input = var.schedules[count.index].input

  depends_on = [aws_lambda_permission.schedule]
}

resource "aws_scheduler_schedule" "this" {
  count = local.uses_scheduler ? length(var.schedules) : 0

  name                         = "${var.name}-${count.index}"
  schedule_expression          = var.schedules[count.index].expression
  schedule_expression_timezone = coalesce(var.schedules[count.index].time_zone, "UTC")

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = aws_lambda_function.this.arn
    role_arn = aws_iam_role.scheduler[0].arn
    input    = var.schedules[count.index].input

    # By default the Scheduler tries for a day, and could deliver a size long after its time.
    retry_policy {
      maximum_event_age_in_seconds = 120
      maximum_retry_attempts       = 2
    }
  }

  depends_on = [aws_iam_role_policy.scheduler]

  lifecycle {
    ignore_changes = [state]
  }
}

resource "aws_iam_role" "scheduler" {
  count = local.uses_scheduler ? 1 : 0

  name                 = "${var.name}-schedule"
  permissions_boundary = var.lambda.permissions_boundary
  tags                 = var.lambda.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "scheduler.amazonaws.com" }
      Condition = { StringEquals = { "aws:SourceAccount" = data.aws_caller_identity.current.account_id } }
    }]
  })
}

resource "aws_iam_role_policy" "scheduler" {
  count = local.uses_scheduler ? 1 : 0

  name = "invoke"
  role = aws_iam_role.scheduler[0].name

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["lambda:InvokeFunction"], Resource = [aws_lambda_function.this.arn] }]
  })
}

# The next tick is the retry. Lambda's own retries would only pile up behind a slow run.
resource "aws_lambda_function_event_invoke_config" "schedule" {
  count = length(var.schedules) > 0 ? 1 : 0

  function_name                = aws_lambda_function.this.function_name
  maximum_retry_attempts       = 0
  maximum_event_age_in_seconds = 120
}
