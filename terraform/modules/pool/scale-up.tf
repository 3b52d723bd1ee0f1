module "scale_up" {
  source = "../function"

  name                = "${var.environment}-scale-up"
  kind                = "scale_up"
  handler             = "scaleUpHandler"
  description         = "Launches an instance for each dispatch whose job still needs one"
  lambda              = var.lambda
  timeout_seconds     = 60
  readable_parameters = local.launch_parameters

  # Invocations share the pool's slots, and the limits of GitHub and SSM, through the ledger. Without it they take turns.
  serial = var.lambda.ledger == null

  environment = merge(local.launch_environment, {
    ENABLE_ORGANIZATION_RUNNERS    = var.config.organization_runners
    ENABLE_JOB_QUEUED_CHECK        = coalesce(var.config.check_every_job, !var.config.ephemeral)
    SCALE_UP_WAITED_CHECK          = var.config.scale_up_waited_check
    SCALE_UP_FOLLOW_DISPLACED_JOBS = var.config.scale_up_follow_displaced
    GITHUB_QUOTA_RESERVE           = var.github.scan_environment.GITHUB_QUOTA_RESERVE
    SCALE_UP_MAX_WAIT_SECONDS      = var.config.scale_up_max_wait_seconds
    SCALE_UP_MAX_LAUNCHES_PER_JOB  = var.config.scale_up_max_launches_per_job

    SCALE_UP_EARLY_RETURN_QUEUE_URL = aws_sqs_queue.builds.url

    # Only our webhook and reconciler feed this queue, also where a message does not say so.
    SCALE_UP_LABELS_CHECKED_BY_ITEM = true

    JOB_RETRY_CONFIG = one([
      for retry in var.config.job_retry[*] : jsonencode({
        enable         = true
        maxAttempts    = retry.max_attempts
        delayInSeconds = retry.delay_seconds
        delayBackoff   = retry.backoff
        queueUrl       = aws_sqs_queue.retries[0].url
      })
    ])
  })

  rights = merge(local.launch_rights, {
    UndoLaunches      = local.terminate_instances
    ConsumeDispatches = { actions = local.queue_consumer_actions, resources = [aws_sqs_queue.builds.arn] }
    ReturnEarly       = { actions = ["sqs:ChangeMessageVisibility"], resources = [aws_sqs_queue.builds.arn] }
    StartStandbys     = local.start_standbys
    SendRetries       = { actions = ["sqs:SendMessage"], resources = aws_sqs_queue.retries[*].arn }
  })
}

locals {
  # A batch that Lambda throttles waits out the visibility timeout. So it is the mapping that limits scale-up, and it keeps
  # to a reservation if there is one.
  scale_up_reservation = module.scale_up.size.reserved_concurrency
  scale_up_concurrency = local.scale_up_reservation == -1 ? 5 : min(local.scale_up_reservation, 1000)
}

resource "aws_lambda_event_source_mapping" "builds" {
  event_source_arn        = aws_sqs_queue.builds.arn
  function_name           = module.scale_up.arn
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = var.lambda.tags

  # A larger batch needs a window, for which a single job would have to wait.
  batch_size                         = 10
  maximum_batching_window_in_seconds = 0

  # Lambda accepts no maximum below 2.
  dynamic "scaling_config" {
    for_each = local.scale_up_concurrency >= 2 ? [local.scale_up_concurrency] : []
    content {
      maximum_concurrency = scaling_config.value
    }
  }

  # `runnerctl pause` disables the mapping, and only `resume` may enable it again.
  lifecycle {
    ignore_changes = [enabled]
  }
}
