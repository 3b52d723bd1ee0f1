# Terraform drops an attribute that a variable's type lacks, without a word, so a misspelt field would take its default.
# The inputs are therefore checked for unknown fields as they were given, and get their types in modules/inputs.

module "inputs" {
  source = "./modules/inputs"

  prefix                   = var.prefix
  webhook_secret_parameter = var.webhook_secret_parameter
  github_token_parameter   = var.github_token_parameter

  runner_config   = var.runner_config
  github_apps     = var.github_apps
  reconciler      = var.reconciler
  ledger          = var.ledger
  runner_release  = var.runner_release
  function_sizes  = var.function_sizes
  instance_events = var.instance_events
  job_events      = var.job_events
  github_budget   = var.github_budget
  lambda_vpc      = var.lambda_vpc
}

locals {
  pools = module.inputs.pools

  function_kinds = [
    "archive", "bake", "housekeeper", "instance_events", "job_events", "job_retry", "reconciler", "removed_pools", "runner_release", "scale_down", "scale_sets", "scale_up", "warm_pool", "webhook",
  ]

  given_pools = { for key in try(keys(var.runner_config), []) : "runner_config.${key}" => var.runner_config[key] }
}

# A value of the wrong shape has no keys here, and is refused by its type.
module "known_fields" {
  source = "./modules/known-fields"

  objects = [
    {
      given = { for path, pool in local.given_pools : path => try(keys(pool), []) }
      known = [
        "labels", "label_matchers", "label_match", "priority", "dynamic_labels", "organization_runners", "runner_group",
        "runner_name_prefix", "ephemeral", "jit_config", "disable_runner_autoupdate", "token_path", "os", "architecture",
        "image_id", "disk_gb", "docker", "sudo", "agent", "pre_install", "post_install", "security_group_ids",
        "pre_start", "build_tools", "local_disks", "proxy", "public_ip", "session_manager", "tags",
        "launch_template", "runner_role_arn", "subnet_ids", "instance_types", "instance_type_priorities", "capacity_type",
        "allocation_strategy", "max_spot_price", "on_demand_failover_errors", "reclaims_before_on_demand",
        "ami_id_parameter", "volume_key_arns", "dedicated_host", "maximum_count", "dispatch_delay_seconds",
        "check_every_job", "scale_up_waited_check", "scale_up_follow_displaced", "scale_up_max_wait_seconds",
        "scale_up_max_launches_per_job", "job_retry", "warm_pool", "scale_down_idle_confirmation_seconds",
        "scale_down_interval_minutes", "scale_down_job_check", "scale_down_max_terminations",
        "scale_down_hung_grace_minutes", "scale_down_max_age_minutes", "scale_down_dry_run", "minimum_running_time_minutes",
        "boot_time_minutes", "idle_config", "enterprise", "scale_set", "bake",
      ]
    },
    {
      given = { for path, pool in local.given_pools : "${path}.dynamic_labels" => try(keys(pool.dynamic_labels), []) }
      known = ["blocked_keys", "restricted_keys"]
    },
    {
      given = merge([
        for path, pool in local.given_pools : {
          for key in try(keys(pool.dynamic_labels.restricted_keys), []) :
          "${path}.dynamic_labels.restricted_keys.${key}" => try(keys(pool.dynamic_labels.restricted_keys[key]), [])
        }
      ]...)
      known = ["allowed", "denied", "max"]
    },
    {
      given = { for path, pool in local.given_pools : "${path}.proxy" => try(keys(pool.proxy), []) }
      known = ["url", "no_proxy"]
    },
    {
      given = { for path, pool in local.given_pools : "${path}.scale_set" => try(keys(pool.scale_set), []) }
      known = ["name", "owner"]
    },
    {
      given = { for path, pool in local.given_pools : "${path}.job_retry" => try(keys(pool.job_retry), []) }
      known = ["max_attempts", "delay_seconds", "backoff"]
    },
    {
      given = { for path, pool in local.given_pools : "${path}.warm_pool" => try(keys(pool.warm_pool), []) }
      known = ["owner", "include_busy_runners", "standby_max_age_minutes", "schedules"]
    },
    {
      given = merge([
        for path, pool in local.given_pools :
        try({ for index, schedule in pool.warm_pool.schedules : "${path}.warm_pool.schedules[${index}]" => keys(schedule) }, {})
      ]...)
      known = ["expression", "size", "standby", "time_zone"]
    },
    {
      given = merge([
        for path, pool in local.given_pools : try({ for index, period in pool.idle_config : "${path}.idle_config[${index}]" => keys(period) }, {})
      ]...)
      known = ["cron", "timeZone", "idleCount", "evictionStrategy"]
    },
    {
      given = try({ for index, app in var.github_apps : "github_apps[${index}]" => keys(app) }, {})
      known = ["id_parameter", "key_base64_parameter", "installation_id_parameter"]
    },
    {
      given = { reconciler = try(keys(var.reconciler), []) }
      known = ["enabled", "interval_minutes", "min_queued_seconds", "redeliver_webhooks", "spot_rerun"]
    },
    {
      given = { ledger = try(keys(var.ledger), []), instance_events = try(keys(var.instance_events), []) }
      known = ["enabled"]
    },
    {
      given = { runner_release = try(keys(var.runner_release), []) }
      known = ["enabled", "version", "releases_url"]
    },
    {
      given = { function_sizes = try(keys(var.function_sizes), []) }
      known = local.function_kinds
    },
    {
      given = { for kind in try(keys(var.function_sizes), []) : "function_sizes.${kind}" => try(keys(var.function_sizes[kind]), []) }
      known = ["memory_mb", "reserved_concurrency"]
    },
    {
      given = { job_events = try(keys(var.job_events), []) }
      known = ["event_bus_name"]
    },
    {
      given = { github_budget = try(keys(var.github_budget), []) }
      known = ["points_per_minute", "scan_max_requests", "quota_reserve"]
    },
    {
      given = { alarms = try(keys(var.alarms), []) }
      known = [
        "emails", "actions", "census_silence_minutes", "oldest_dispatch_seconds", "job_wait_seconds", "failed_boots", "interrupted_jobs", "github_quota_remaining",
      ]
    },
    {
      given = { lambda_vpc = try(keys(var.lambda_vpc), []) }
      known = ["subnet_ids", "security_group_ids"]
    },
  ]
}
