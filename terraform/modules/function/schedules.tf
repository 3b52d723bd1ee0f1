resource "aws_cloudwatch_event_rule" "schedule" {
  count = length(var.schedules)

  name                = "${var.name}-${count.index}"
  schedule_expression = var.schedules[count.index].expression
  tags                = var.lambda.tags
}

resource "aws_lambda_permission" "schedule" {
  count = length(var.schedules)

  function_name = aws_lambda_function.this.function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.schedule[count.index].arn
}

resource "aws_cloudwatch_event_target" "schedule" {
  count = length(var.schedules)

  rule  = aws_cloudwatch_event_rule.schedule[count.index].name
  arn   = aws_lambda_function.this.arn
  input = var.schedules[count.index].input

  depends_on = [aws_lambda_permission.schedule]
}

# The next tick is the retry. Lambda's own retries would only pile up behind a slow run.
resource "aws_lambda_function_event_invoke_config" "schedule" {
  count = length(var.schedules) > 0 ? 1 : 0

  function_name                = aws_lambda_function.this.function_name
  maximum_retry_attempts       = 0
  maximum_event_age_in_seconds = 120
}
