locals {
  sweep_minutes = var.config.scale_down_interval_minutes
}

module "scale_down" {
  source = "../function"

  name                = "${var.environment}-scale-down"
  kind                = "scale_down"
  handler             = "scaleDownHandler"
  description         = "Terminates instances that are confirmed idle"
  lambda              = var.lambda
  readable_parameters = var.github.parameters
  schedules           = [{ expression = "rate(${local.sweep_minutes} ${local.sweep_minutes == 1 ? "minute" : "minutes"})" }]

  # A sweep ends before the next is due.
  timeout_seconds = local.sweep_minutes * 60 - 5
  serial          = true

  environment = merge(local.github_environment, {
    DRY_RUN                              = var.config.scale_down_dry_run
    RUNNER_NAME_PREFIX                   = var.config.runner_name_prefix
    RUNNER_BOOT_TIME_IN_MINUTES          = var.config.boot_time_minutes
    MINIMUM_RUNNING_TIME_IN_MINUTES      = var.config.minimum_running_time_minutes
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS = var.config.scale_down_idle_confirmation_seconds
    SCALE_DOWN_JOB_CHECK                 = var.config.scale_down_job_check
    SCALE_DOWN_MAX_TERMINATIONS          = var.config.scale_down_max_terminations
    SCALE_DOWN_HUNG_GRACE_MINUTES        = var.config.scale_down_hung_grace_minutes
    SCALE_DOWN_MAX_AGE_MINUTES           = var.config.scale_down_max_age_minutes
    SCALE_DOWN_CONFIG                    = jsonencode(var.config.idle_config)
  }, var.github.scan_environment)

  rights = merge(local.fleet_rights, {
    TerminateInstances = local.terminate_instances
    UntagInstances     = merge(local.fleet_rights.TagInstances, { actions = ["ec2:DeleteTags"] })
  })
}
