locals {
  day_seconds = 86400

  # A dispatch that waits for a slot is received once per visibility timeout, GitHub keeps a job queued for 24 h,
  # and SQS allows 1,000 receives at most. So 90 s is about the shortest timeout that never dead-letters a live job.
  # src/scale-up/early-return.ts relies on both numbers.
  build_visibility_seconds = 90
  build_max_receives       = 1000
}

resource "aws_sqs_queue" "builds" {
  name                       = "${var.environment}-builds"
  delay_seconds              = var.config.dispatch_delay_seconds
  visibility_timeout_seconds = local.build_visibility_seconds
  message_retention_seconds  = 4 * local.day_seconds
  sqs_managed_sse_enabled    = true
  tags                       = var.lambda.tags

  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead_letters["builds"].arn
    maxReceiveCount     = local.build_max_receives
  })
}

resource "aws_sqs_queue" "retries" {
  count = local.job_retry_count

  name                       = "${var.environment}-retries"
  visibility_timeout_seconds = 6 * local.job_retry_timeout_seconds
  message_retention_seconds  = 4 * local.day_seconds
  sqs_managed_sse_enabled    = true
  tags                       = var.lambda.tags

  # 24 h of tries, as for builds.
  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead_letters["retries"].arn
    maxReceiveCount     = ceil(local.day_seconds / (6 * local.job_retry_timeout_seconds)) + 1
  })
}

resource "aws_sqs_queue" "dead_letters" {
  for_each = toset(var.config.job_retry == null ? ["builds"] : ["builds", "retries"])

  name                      = "${var.environment}-${each.key}-dlq"
  message_retention_seconds = 14 * local.day_seconds
  sqs_managed_sse_enabled   = true
  tags                      = var.lambda.tags
}
