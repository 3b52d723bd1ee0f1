locals {
  job_retry_count           = var.config.job_retry == null ? 0 : 1
  job_retry_timeout_seconds = 30
}

module "job_retry" {
  source = "../function"
  count  = local.job_retry_count

  name                = "${var.environment}-job-retry"
  kind                = "job_retry"
  handler             = "jobRetryCheck"
  description         = "Dispatches a job again if it is still queued after its launch"
  lambda              = var.lambda
  timeout_seconds     = local.job_retry_timeout_seconds
  memory_mb           = 256
  readable_parameters = var.github.parameters

  environment = merge(local.github_environment, { JOB_QUEUE_SCALE_UP_URL = aws_sqs_queue.builds.url })

  rights = {
    ConsumeRetries = { actions = local.queue_consumer_actions, resources = aws_sqs_queue.retries[*].arn }
    SendDispatches = { actions = ["sqs:SendMessage"], resources = [aws_sqs_queue.builds.arn] }
  }
}

resource "aws_lambda_event_source_mapping" "retries" {
  count = local.job_retry_count

  event_source_arn = aws_sqs_queue.retries[0].arn
  function_name    = module.job_retry[0].arn
  batch_size       = 10
  tags             = var.lambda.tags
}
