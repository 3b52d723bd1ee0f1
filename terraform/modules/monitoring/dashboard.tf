data "aws_region" "current" {}

locals {
  wait_charts = [for percentile in ["p50", "p90"] : {
    title   = "Queued to started, seconds, ${percentile}"
    stat    = percentile
    sources = local.job_sources
    names   = ["JobWaitSeconds"]
  }]

  handler_charts = concat(
    local.wait_charts,
    flatten([for index, environment in keys(var.pools) : [
      {
        title   = "${environment}: instances a sweep"
        stat    = "Maximum"
        sources = [local.scale_down_sources[index]]
        names   = ["ScaleDownEvaluated", "ScaleDownBusy", "ScaleDownIdleDeferred", "ScaleDownUnknown"]
      },
      {
        title   = "${environment}: removals"
        stat    = "Sum"
        sources = [local.scale_down_sources[index]]
        names   = ["ScaleDownTerminated", "RetirementsRequested", "RetirementsRefused", "ScaleDownFailed", "JobsSaved", "InstancesNeverOnline", "RegistrationsRemoved"]
      },
      {
        title   = "${environment}: dispatches"
        stat    = "Sum"
        sources = [local.scale_up_sources[index]]
        names   = ["ScaleUpEvaluated", "ScaleUpLaunched", "ScaleUpDropped", "ScaleUpParked", "ScaleUpFailed", "DispatchesOverdue"]
      },
    ]]),
    [for environment, pool in var.pools : {
      title   = "${environment}: standbys"
      stat    = "Average"
      sources = [{ service = "${environment}-warm-pool", Environment = environment }]
      names   = ["StandbysReady", "StandbysPreparing"]
    } if pool.has_standby],
    [for source in local.reconciler_sources : {
      title   = "Reconciler"
      stat    = "Sum"
      sources = [source]
      names   = ["ReconcileEvaluated", "ReconcileDispatched", "WebhooksRedelivered"]
    }],
    [for name in var.instance_events_function_name[*] : {
      title   = "Spot interruptions"
      stat    = "Sum"
      sources = local.instance_event_sources
      names   = ["SpotInterruptions", "JobsInterrupted"]
    }],
    [{ title = "GitHub quota left", stat = "Minimum", sources = local.deployment_sources, names = ["GitHubQuotaRemaining"] }],
  )

  charts = concat(
    [{
      title   = "Throttled invocations"
      stat    = "Sum"
      metrics = [for name in local.function_names : ["AWS/Lambda", "Throttles", "FunctionName", name]]
    }],
    [for chart in local.handler_charts : {
      title = chart.title
      stat  = chart.stat
      metrics = [
        for pair in setproduct(chart.names, chart.sources) :
        [var.metrics_namespace, pair[0], "service", pair[1].service, "Environment", pair[1].Environment]
      ]
    } if var.handler_metrics],
    [
      {
        title   = "Failed runs"
        stat    = "Sum"
        metrics = [for name in local.function_names : ["AWS/Lambda", "Errors", "FunctionName", name]]
      },
      {
        title   = "Oldest dispatch, seconds"
        stat    = "Maximum"
        metrics = [for name in local.build_queues : ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", name]]
      },
      {
        title = "Waiting messages"
        stat  = "Maximum"
        metrics = concat(
          [for name in concat(local.build_queues, local.dead_letter_queues) : ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", name]],
          [for name in local.build_queues : ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", name]],
        )
      },
    ],
  )
}

resource "aws_cloudwatch_dashboard" "this" {
  dashboard_name = var.name

  dashboard_body = jsonencode({
    widgets = [for chart in local.charts : {
      type       = "metric"
      width      = 8
      height     = 6
      properties = merge(chart, { region = data.aws_region.current.region, period = 300, view = "timeSeries" })
    }]
  })
}
