locals {
  # Each source is the two dimensions of one function's own metrics.
  scale_up_sources   = [for environment in keys(var.pools) : { service = "${environment}-scale-up", Environment = environment }]
  scale_down_sources = [for environment in keys(var.pools) : { service = "${environment}-scale-down", Environment = environment }]
  reconciler_sources = [for one in var.reconciler[*] : { service = one.function_name, Environment = one.environment }]
  scale_set_sources  = [for one in var.scale_sets[*] : { service = one.function_name, Environment = one.environment }]
  bake_sources       = [for environment, pool in var.pools : { service = "${environment}-bake", Environment = environment } if pool.bakes]
  frequent_functions = concat(local.scale_up_sources, local.scale_down_sources, local.reconciler_sources, local.scale_set_sources, local.bake_sources)[*].service

  # What several functions measure is gathered in one metric. src/report/series.ts has the list.
  pool_sources       = [for environment in keys(var.pools) : { service = "pool", Environment = environment }]
  deployment_sources = [for name in var.deployments : { service = "deployment", Environment = name }]

  # The webhook and job events both publish a job's wait, under a service that they share.
  job_sources = [for environment in keys(var.pools) : { service = "jobs", Environment = environment }]

  instance_event_sources = [
    for pair in setproduct(var.instance_events_function_name[*], keys(var.pools)) : { service = pair[0], Environment = pair[1] }
  ]

  function_names     = concat(local.frequent_functions, var.webhook_function_name[*], var.instance_events_function_name[*], var.other_function_names)
  build_queues       = values(var.pools)[*].build_queue_name
  dead_letter_queues = flatten(values(var.pools)[*].dead_letter_queue_names)

  alarm_defaults = {
    namespace  = var.metrics_namespace
    statistic  = "Sum"
    comparison = "GreaterThanOrEqualToThreshold"
    threshold  = 1
    period     = 300
    periods    = 1
    breaching  = 1
    if_silent  = "notBreaching"
  }
  two_of_three   = { periods = 3, breaching = 2 }
  three_in_a_row = { periods = 3, breaching = 3 }

  # The first scans stop at one and a half times the reserve, and the quota may never fall below that, so the alarm fires there.
  # With a small reserve, 500 still gives a warning before the quota is gone.
  quota_threshold = coalesce(var.alarms.github_quota_remaining, max(floor(1.5 * var.github_quota_reserve) + 1, 500))

  census_periods = var.alarms.census_silence_minutes / 5
  no_census = {
    kind       = "no-census"
    meaning    = "The scheduled run has stopped reporting."
    statistic  = "SampleCount"
    comparison = "LessThanThreshold"
    periods    = local.census_periods
    breaching  = local.census_periods
    if_silent  = "breaching"
  }

  # The reconciler reads GitHub's own record of its deliveries, to which no stranger can add. Failing that, only the
  # webhook's count is left, which must last longer.
  refused_deliveries = try(var.reconciler.reads_deliveries, false) ? merge(local.two_of_three, {
    metric     = "WebhooksUnauthorized"
    dimensions = one(local.reconciler_sources)
    }) : merge(local.three_in_a_row, {
    metric     = "WebhookRefused"
    dimensions = { service = var.webhook_function_name, Environment = var.name }
  })

  handler_alarms = concat(
    [for source in local.scale_down_sources : merge(local.no_census, {
      subject    = source.service
      metric     = "ScaleDownEvaluated"
      dimensions = source
    })],
    [for source in local.reconciler_sources : merge(local.no_census, {
      subject    = source.service
      metric     = "ReconcileEvaluated"
      dimensions = source
    })],
    [for source in local.scale_set_sources : merge(local.no_census, {
      subject    = source.service
      metric     = "ScaleSetsEvaluated"
      dimensions = source
    })],
    [for source in local.pool_sources : {
      kind       = "failed-boots"
      meaning    = "Instances start, but their runners never come online."
      subject    = source.Environment
      metric     = "InstancesNeverOnline"
      dimensions = source
      threshold  = var.alarms.failed_boots
      # Long, because the reconciler slows to one launch at a time while boots fail.
      period = 3600
    }],
    [for source in local.instance_event_sources : {
      kind       = "interrupted-jobs"
      meaning    = "EC2 takes back spot instances that are running jobs."
      subject    = source.Environment
      metric     = "JobsInterrupted"
      dimensions = source
      threshold  = var.alarms.interrupted_jobs
      period     = 3600
    }],
    [for source in local.scale_down_sources : {
      kind       = "silent-agents"
      meaning    = "Agents do not answer, so their instances are removed from outside."
      subject    = source.Environment
      metric     = "AgentsSilent"
      dimensions = source
      threshold  = 3
      period     = 3600
    }],
    [for source in local.bake_sources : {
      kind       = "failed-bakes"
      meaning    = "Bakes make no image, or a baked image does not boot. Jobs run on the last good image or the base."
      subject    = source.Environment
      metric     = "BakeInTrouble"
      dimensions = source
    }],
    # Scale-down keeps what it cannot judge or remove, so these two would otherwise show only on the bill.
    [for source in local.scale_down_sources : merge(local.three_in_a_row, {
      kind       = "unknown-instances"
      meaning    = "Scale-down keeps instances because it cannot read their state."
      subject    = source.Environment
      metric     = "ScaleDownUnknown"
      dimensions = source
    })],
    [for source in local.scale_down_sources : merge(local.three_in_a_row, {
      kind       = "failed-removals"
      meaning    = "Scale-down keeps failing to tag, deregister or terminate."
      subject    = source.Environment
      metric     = "ScaleDownFailed"
      dimensions = source
    })],
    [for source in local.scale_up_sources : merge(local.two_of_three, {
      kind       = "failed-launches"
      meaning    = "Scale-up keeps failing to launch or register runners."
      subject    = source.Environment
      metric     = "ScaleUpFailed"
      dimensions = source
    })],
    # SQS leaves a message that was received three times out of its age metric, so that one misses parked dispatches.
    [for source in local.scale_up_sources : {
      kind       = "overdue-dispatches"
      meaning    = "A job has waited for a slot past the wait bound."
      subject    = source.Environment
      metric     = "DispatchesOverdue"
      dimensions = source
    }],
    [for source in local.job_sources : merge(local.two_of_three, {
      kind       = "slow-starts"
      meaning    = "One job in ten waits too long for its runner."
      subject    = source.Environment
      metric     = "JobWaitSeconds"
      dimensions = source
      statistic  = "p90"
      threshold  = var.alarms.job_wait_seconds
    })],
    # This stands in for failed-runs, because GitHub refuses an anonymous request now and then and the next run repairs that.
    [for sync in var.runner_release[*] : {
      kind       = "stale-runner-release"
      meaning    = "The runner's release is not stored, or has not been confirmed for a day."
      subject    = sync.environment
      metric     = "RunnerReleaseConfirmed"
      dimensions = { service = sync.function_name, Environment = sync.environment }
      comparison = "LessThanThreshold"
      periods    = 3
      breaching  = 3
      if_silent  = "breaching"
    }],
    [for sync in var.runner_release[*] : {
      kind       = "superseded-runner-release"
      meaning    = "The pinned release of the runner has a successor, and GitHub may refuse it 30 days after that came out."
      subject    = sync.environment
      metric     = "RunnerReleaseSuperseded"
      dimensions = { service = sync.function_name, Environment = sync.environment }
    } if sync.pin_expires],
    [for source in local.deployment_sources : merge(local.two_of_three, {
      kind       = "lost-table"
      meaning    = "The functions cannot use the ledger's table, so each goes by its own memory."
      subject    = source.Environment
      metric     = "LedgerUnavailable"
      dimensions = source
    }) if var.has_ledger],
    [for name in var.webhook_function_name[*] : merge(local.refused_deliveries, {
      kind    = "wrong-webhook-secret"
      meaning = "The webhook refuses deliveries, so the App probably signs them with another secret."
      subject = var.name
    })],
    [for source in local.deployment_sources : {
      kind       = "low-github-quota"
      meaning    = "The App's hourly GitHub quota is low. Scans for jobs have stopped, or soon will."
      subject    = source.Environment
      metric     = "GitHubQuotaRemaining"
      dimensions = source
      statistic  = "Minimum"
      comparison = "LessThanThreshold"
      threshold  = local.quota_threshold
    }],
  )

  aws_alarms = concat(
    # These run so often that the next run repairs one bad period.
    [for name in local.function_names : merge(contains(local.frequent_functions, name) ? local.two_of_three : {}, {
      kind       = "failed-runs"
      meaning    = "The function throws or times out."
      subject    = name
      namespace  = "AWS/Lambda"
      metric     = "Errors"
      dimensions = { FunctionName = name }
    })],
    [for name in var.unthrottled_function_names : {
      kind       = "throttled"
      meaning    = "Lambda refuses to run the function, so jobs start late."
      subject    = name
      namespace  = "AWS/Lambda"
      metric     = "Throttles"
      dimensions = { FunctionName = name }
    }],
    [for name in var.webhook_function_name[*] : {
      kind       = "failed-deliveries"
      meaning    = "The webhook answers GitHub with a server error."
      subject    = name
      namespace  = "AWS/Lambda"
      metric     = "Url5xxCount"
      dimensions = { FunctionName = name }
    }],
    [for environment, pool in var.pools : {
      kind       = "oldest-dispatch"
      meaning    = "Dispatches wait in the build queue."
      subject    = environment
      namespace  = "AWS/SQS"
      metric     = "ApproximateAgeOfOldestMessage"
      dimensions = { QueueName = pool.build_queue_name }
      statistic  = "Maximum"
      threshold  = var.alarms.oldest_dispatch_seconds
    }],
    [for name in local.dead_letter_queues : {
      kind       = "dead-letters"
      meaning    = "A message was given up."
      subject    = name
      namespace  = "AWS/SQS"
      metric     = "ApproximateNumberOfMessagesVisible"
      dimensions = { QueueName = name }
      statistic  = "Maximum"
    }],
  )

  alarms = merge(
    { for alarm in local.aws_alarms : "${alarm.subject}-${alarm.kind}" => merge(local.alarm_defaults, alarm) },
    { for alarm in local.handler_alarms : "${alarm.subject}-${alarm.kind}" => merge(local.alarm_defaults, alarm) if var.handler_metrics },
  )
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = local.alarms

  alarm_name          = each.key
  alarm_description   = "${each.value.meaning} See \"${each.value.kind}\" in docs/runbook.md of ec2-runner-control-plane."
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = startswith(each.value.statistic, "p") ? null : each.value.statistic
  extended_statistic  = startswith(each.value.statistic, "p") ? each.value.statistic : null
  comparison_operator = each.value.comparison
  threshold           = each.value.threshold
  period              = each.value.period
  evaluation_periods  = each.value.periods
  datapoints_to_alarm = each.value.breaching
  treat_missing_data  = each.value.if_silent
  alarm_actions       = local.notified
  ok_actions          = local.notified
  tags                = var.tags
}
