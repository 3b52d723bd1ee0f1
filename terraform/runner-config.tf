variable "runner_config" {
  description = "The pools, by key. docs/terraform.md describes each field."

  type = map(object({
    labels         = optional(list(string))
    label_matchers = optional(list(list(string)))
    label_match    = optional(string, "subset")
    priority       = optional(number, 999)
    dynamic_labels = optional(object({
      blocked_keys = optional(list(string), [])
      restricted_keys = optional(map(object({
        allowed = optional(list(string))
        denied  = optional(list(string))
        max     = optional(number)
      })), {})
    }))

    organization_runners      = optional(bool, false)
    runner_group              = optional(string, "Default")
    runner_name_prefix        = optional(string, "")
    ephemeral                 = optional(bool, true)
    jit_config                = optional(bool, true)
    disable_runner_autoupdate = optional(bool, false)
    token_path                = optional(string)

    os                 = optional(string)
    architecture       = optional(string, "x64")
    image_id           = optional(string)
    disk_gb            = optional(number)
    docker             = optional(bool, false)
    sudo               = optional(bool, true)
    agent              = optional(bool, true)
    pre_install        = optional(string, "")
    post_install       = optional(string, "")
    security_group_ids = optional(list(string))

    launch_template           = optional(object({ name = string, arn = string }))
    runner_role_arn           = optional(string)
    subnet_ids                = list(string)
    instance_types            = list(string)
    instance_type_priorities  = optional(map(number), {})
    capacity_type             = optional(string, "spot")
    allocation_strategy       = optional(string)
    max_spot_price            = optional(number)
    on_demand_failover_errors = optional(list(string), [])
    reclaims_before_on_demand = optional(number)
    ami_id_parameter          = optional(string)
    volume_key_arns           = optional(list(string), [])
    dedicated_host            = optional(bool, false)

    maximum_count                 = optional(number, 10)
    dispatch_delay_seconds        = optional(number, 0)
    check_every_job               = optional(bool)
    scale_up_waited_check         = optional(bool, true)
    scale_up_follow_displaced     = optional(bool, true)
    scale_up_max_wait_seconds     = optional(number, 21600)
    scale_up_max_launches_per_job = optional(number, 5)
    job_retry = optional(object({
      max_attempts  = optional(number, 1)
      delay_seconds = optional(number, 300)
      backoff       = optional(number, 2)
    }))
    warm_pool = optional(object({
      owner                   = string
      include_busy_runners    = optional(bool, false)
      standby_max_age_minutes = optional(number)
      schedules = list(object({
        expression = string
        size       = number
        standby    = optional(number, 0)
        time_zone  = optional(string)
      }))
    }))

    scale_down_idle_confirmation_seconds = optional(number, 300)
    scale_down_interval_minutes          = optional(number, 1)
    scale_down_job_check                 = optional(bool, true)
    scale_down_max_terminations          = optional(string)
    scale_down_hung_grace_minutes        = optional(number, 180)
    scale_down_max_age_minutes           = optional(number)
    scale_down_dry_run                   = optional(bool, false)
    minimum_running_time_minutes         = optional(number, 5)
    boot_time_minutes                    = optional(number)
    idle_config = optional(list(object({
      cron             = string
      timeZone         = optional(string, "UTC")
      idleCount        = number
      evictionStrategy = optional(string, "oldest_first")
    })), [])
  }))

  validation {
    condition = alltrue([
      for config in var.runner_config :
      config.reclaims_before_on_demand == null ? true : var.ledger.enabled && contains(range(1, 101), config.reclaims_before_on_demand)
    ])
    error_message = "reclaims_before_on_demand must be a whole number from 1 to 100, and needs the ledger."
  }

  validation {
    condition     = length(var.runner_config) > 0 && alltrue([for key in keys(var.runner_config) : can(regex("^[a-z0-9][a-z0-9-]{0,19}$", key))])
    error_message = "runner_config needs at least one pool, and each key must be 1 to 20 lower-case letters, digits or hyphens."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.labels == null ? pool.os != null : length(pool.labels) > 0 && alltrue([for label in pool.labels : can(regex("^[^,]+$", label))])
    ])
    error_message = "labels needs at least one label, and none may be empty or hold a comma. Only a pool with an os may leave it out."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      (pool.os == null) == (pool.launch_template != null) && (pool.os != null ? pool.runner_role_arn == null : pool.runner_role_arn != null)
    ])
    error_message = "Give a pool either an os, or both launch_template and runner_role_arn."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.os == null ? true : contains(["amazon-linux-2023", "ubuntu-24.04", "windows-server-2022", "windows-server-2025"], pool.os)
    ])
    error_message = "os must be amazon-linux-2023, ubuntu-24.04, windows-server-2022 or windows-server-2025."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains(["x64", "arm64"], pool.architecture)])
    error_message = "architecture must be x64 or arm64."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : !can(regex("^windows", pool.os)) || (pool.architecture == "x64" && !pool.docker)])
    error_message = "A Windows pool must be x64, and cannot have docker."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.os != null || (
        pool.image_id == null && pool.disk_gb == null && pool.security_group_ids == null &&
        !pool.docker && pool.pre_install == "" && pool.post_install == ""
      )
    ])
    error_message = "image_id, disk_gb, docker, pre_install, post_install and security_group_ids need an os. With a launch template of your own, set them there."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.image_id == null || pool.ami_id_parameter == null])
    error_message = "Set image_id or ami_id_parameter, not both."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.disk_gb == null ? true : pool.disk_gb % 1 == 0 && pool.disk_gb >= (can(regex("^windows", pool.os)) ? 30 : 8)
    ])
    error_message = "disk_gb must be a whole number, and no smaller than the image: 8 for Linux, 30 for Windows."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.security_group_ids == null ? true : length(pool.security_group_ids) > 0])
    error_message = "security_group_ids needs at least one entry. Leave it out for a group that only allows outbound traffic."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.label_matchers == null ? true : length(pool.label_matchers) > 0 && !contains(flatten(pool.label_matchers), "")
    ])
    error_message = "label_matchers needs at least one list, and no label may be empty."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains(["subset", "equal", "any"], pool.label_match)])
    error_message = "label_match must be subset, equal or any."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains(range(1000), pool.priority)])
    error_message = "priority must be a whole number from 0 to 999."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : length(pool.runner_name_prefix) <= 45])
    error_message = "runner_name_prefix may have 45 characters at most."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.token_path == null || can(regex("^(/[\\w.-]+)+$", pool.token_path))])
    error_message = "token_path must be an SSM path such as /runners/tokens, with no slash at the end."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : length(pool.subnet_ids) > 0 && length(pool.instance_types) > 0])
    error_message = "subnet_ids and instance_types each need at least one entry."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains(["spot", "on-demand"], pool.capacity_type)])
    error_message = "capacity_type must be spot or on-demand."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      contains(
        pool.capacity_type == "spot"
        ? ["lowest-price", "diversified", "capacity-optimized", "capacity-optimized-prioritized", "price-capacity-optimized"]
        : ["lowest-price", "prioritized"],
        coalesce(pool.allocation_strategy, "lowest-price"),
      )
    ])
    error_message = "allocation_strategy must be lowest-price or prioritized for on-demand; for spot, lowest-price, diversified, capacity-optimized, capacity-optimized-prioritized or price-capacity-optimized."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : !pool.dedicated_host || pool.capacity_type == "on-demand"])
    error_message = "dedicated_host needs capacity_type = \"on-demand\"."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      coalesce(pool.max_spot_price, 1) >= 0.001 && min(0, values(pool.instance_type_priorities)...) == 0
    ])
    error_message = "max_spot_price must be 0.001 or more, and instance_type_priorities 0 or more."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.maximum_count >= -1 && pool.maximum_count % 1 == 0])
    error_message = "maximum_count must be a whole number of 0 or more, or -1 for no limit."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains(range(901), pool.dispatch_delay_seconds)])
    error_message = "dispatch_delay_seconds must be a whole number from 0 to 900."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.scale_up_max_wait_seconds >= 1 && pool.scale_up_max_wait_seconds <= 86400])
    error_message = "scale_up_max_wait_seconds must be from 1 to 86400."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains(range(1, 7), pool.scale_up_max_launches_per_job)])
    error_message = "scale_up_max_launches_per_job must be a whole number from 1 to 6."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.job_retry == null ? true : (
        contains(range(1, 6), pool.job_retry.max_attempts) && contains(range(901), pool.job_retry.delay_seconds) && pool.job_retry.backoff >= 1
      )
    ])
    error_message = "job_retry takes max_attempts from 1 to 5, delay_seconds from 0 to 900, and a backoff of 1 or more."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.warm_pool == null ? true : length(pool.warm_pool.schedules) > 0 && alltrue([
        for schedule in pool.warm_pool.schedules :
        can(regex("^(cron|rate)\\(.+\\)$", schedule.expression)) && schedule.size >= 0 && schedule.size % 1 == 0 &&
        schedule.standby >= 0 && schedule.standby % 1 == 0
      ])
    ])
    error_message = "warm_pool needs at least one schedule, each with a cron(...) or rate(...) expression and whole numbers of 0 or more for size and standby."
  }

  validation {
    condition = alltrue([
      for schedule in flatten([for pool in var.runner_config : pool.warm_pool[*].schedules]) :
      schedule.time_zone == null || can(regex("^[A-Z][\\w+-]*(/[\\w+-]+)*$", schedule.time_zone))
    ])
    error_message = "A schedule's time_zone must be an IANA name, such as Europe/Berlin."
  }

  validation {
    condition = alltrue([
      for schedule in flatten([for pool in var.runner_config : pool.warm_pool[*].schedules]) :
      schedule.standby == 0 || anytrue([
        can(regex("^rate\\((([1-5]?\\d|60) minutes?|1 hours?)\\)$", schedule.expression)),
        # Several times in an hour, or once in each hour of a range.
        can(regex("^cron\\(\\S*[*/,-]", schedule.expression)),
        can(regex("^cron\\(\\d+ +((\\*|\\d+)/1|\\*|\\d+-\\d+(,\\d+(-\\d+)?)*) ", schedule.expression)),
      ])
    ])
    error_message = "A schedule with standby must fire at least hourly for as long as the standbys are wanted, such as cron(0/5 8-17 ? * MON-FRI *). Each run refills them, and keeps them for 70 minutes."
  }

  validation {
    condition = var.ledger.enabled || alltrue([
      for schedule in flatten([for pool in var.runner_config : pool.warm_pool[*].schedules]) : schedule.standby == 0
    ])
    error_message = "standby needs the ledger, in which scale-up claims each one."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : try(coalesce(pool.warm_pool.standby_max_age_minutes), 30) >= 30])
    error_message = "warm_pool.standby_max_age_minutes must be 30 or more."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.warm_pool == null ? true : can(regex(pool.organization_runners ? "^[\\w-]+$" : "^[\\w-]+/[\\w.-]+$", pool.warm_pool.owner))
    ])
    error_message = "warm_pool.owner must be an organisation for organization_runners, and owner/repository otherwise."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : contains([1, 2, 3, 4, 5], pool.scale_down_interval_minutes)])
    error_message = "scale_down_interval_minutes must be a whole number from 1 to 5."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.scale_down_idle_confirmation_seconds == 0 || pool.scale_down_idle_confirmation_seconds >= 60 * pool.scale_down_interval_minutes
    ])
    error_message = "scale_down_idle_confirmation_seconds must be 0 (off) or at least one scale_down_interval_minutes: no shorter window can be measured."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.scale_down_max_terminations == null || can(regex("^(\\d+|(100|\\d?\\d(\\.\\d+)?)%)$", pool.scale_down_max_terminations))
    ])
    error_message = "scale_down_max_terminations must be a count such as 20 or a percentage such as 10%."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.scale_down_hung_grace_minutes >= 30 && coalesce(pool.scale_down_max_age_minutes, 1) >= 1
    ])
    error_message = "scale_down_hung_grace_minutes must be 30 or more, and scale_down_max_age_minutes 1 or more."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.minimum_running_time_minutes >= 0 && coalesce(pool.boot_time_minutes, 1) >= 1])
    error_message = "minimum_running_time_minutes must be 0 or more, and boot_time_minutes 1 or more."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      alltrue([
        for period in pool.idle_config :
        can(regex("^\\S+( +\\S+){4,5}$", period.cron)) && period.idleCount >= 0 && period.idleCount % 1 == 0 && contains(["oldest_first", "newest_first"], period.evictionStrategy)
      ])
    ])
    error_message = "Each idle_config entry needs a cron of five or six fields, a whole idleCount of 0 or more, and an evictionStrategy of oldest_first or newest_first."
  }
}

locals {
  is_windows = { for key, pool in var.runner_config : key => can(regex("^windows", pool.os)) }

  # The pools, with what follows from their other fields.
  pools = {
    for key, pool in var.runner_config : key => merge(pool, {
      labels            = coalesce(pool.labels, distinct(["self-hosted", local.is_windows[key] ? "windows" : "linux", pool.architecture, key]))
      boot_time_minutes = coalesce(pool.boot_time_minutes, local.is_windows[key] ? 15 : 5)
      has_standby       = anytrue([for schedule in flatten(pool.warm_pool[*].schedules) : schedule.standby > 0])
    })
  }
}
