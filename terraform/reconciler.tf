locals {
  launches_per_job = 10

  reconcile_minutes = module.inputs.reconciler.interval_minutes
}

module "reconciler" {
  source = "./modules/function"
  count  = module.inputs.reconciler.enabled ? 1 : 0

  name                = "${var.prefix}-reconciler"
  kind                = "reconciler"
  handler             = "reconcileHandler"
  description         = "Dispatches queued jobs that have no runner on its way (routes ${local.routes_digest})"
  lambda              = local.lambda
  readable_parameters = concat(local.github.parameters, local.routing_parameters)
  schedules           = [{ expression = "rate(${local.reconcile_minutes} ${local.reconcile_minutes == 1 ? "minute" : "minutes"})" }]

  # Two runs at once would dispatch the same shortfall twice.
  timeout_seconds = min(local.reconcile_minutes * 60 - 5, 120)
  serial          = true

  environment = merge(local.github.environment, local.github.scan_environment, local.routing_environment, {
    RECONCILE_MIN_QUEUED_SECONDS = module.inputs.reconciler.min_queued_seconds
    RECONCILE_REDELIVER_WEBHOOKS = module.inputs.reconciler.redeliver_webhooks
    ENABLE_SPOT_RERUN            = module.inputs.reconciler.spot_rerun
    RECONCILE_LAUNCHES_PER_JOB   = local.launches_per_job - module.inputs.scale_up_launches_per_job
  })

  rights = {
    DescribeInstances = { actions = ["ec2:DescribeInstances"], resources = ["*"] }
    CountAndSend      = { actions = ["sqs:GetQueueAttributes", "sqs:SendMessage"], resources = local.build_queue_arns }
  }
}
