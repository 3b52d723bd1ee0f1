variable "runner_config" {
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

    scale_set = optional(object({ name = string, owner = string }))

    organization_runners      = optional(bool, false)
    enterprise                = optional(string)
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
    pre_start          = optional(string, "")
    build_tools        = optional(bool, false)
    local_disks        = optional(bool, true)
    proxy              = optional(object({ url = string, no_proxy = optional(list(string), []) }))
    public_ip          = optional(bool, false)
    session_manager    = optional(bool, false)
    tags               = optional(map(string), {})
    security_group_ids = optional(list(string))

    bake = optional(bool, false)

    launch_template           = optional(object({ name = string, arn = string, image_id = optional(string) }))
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
      owner                   = optional(string)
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
      pool.labels == null ? pool.os != null || pool.scale_set != null : length(pool.labels) > 0 && alltrue([for label in pool.labels : can(regex("^[^,\\s\\[][^,]*$", label))])
    ])
    error_message = "labels needs at least one label, and none may be empty, hold a comma, or start with a space or a bracket. Only a pool with an os or a scale_set may leave it out."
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
    condition     = alltrue([for pool in var.runner_config : !pool.bake || (pool.os != null && !can(regex("^windows", pool.os)))])
    error_message = "bake needs a Linux os. A Windows image would need Sysprep, and a launch template of your own has no boot script that seals its disk."
  }

  validation {
    condition     = var.ledger.enabled || !anytrue(values(var.runner_config)[*].bake)
    error_message = "bake needs the ledger, which says which image a pool launches."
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
    condition = alltrue([
      for pool in var.runner_config :
      pool.os != null || (pool.pre_start == "" && !pool.build_tools && pool.proxy == null && !pool.public_ip && !pool.session_manager && length(pool.tags) == 0)
    ])
    error_message = "pre_start, build_tools, proxy, public_ip, session_manager and tags need an os. With a launch template of your own, set them there."
  }

  # These are written into shell scripts and systemd's files as they are.
  validation {
    condition = alltrue([
      for proxy in flatten([for pool in var.runner_config : pool.proxy[*]]) :
      can(regex("^http://([\\w.%-]+:[\\w.%-]+@)?[\\w.-]+:\\d+/?$", proxy.url)) && alltrue([for host in proxy.no_proxy : can(regex("^[\\w.:/-]+$", host))])
    ])
    error_message = "proxy.url must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with the user and password percent-encoded. Each entry of no_proxy must be one host or domain, such as .example.com."
  }

  # The control plane and its IAM conditions trust the ghr: tags, and IAM ignores the case of a key.
  validation {
    condition = alltrue(flatten([
      for pool in var.runner_config : [
        length(pool.tags) <= 20,
        [for key, value in pool.tags : can(regex("^[A-Za-z0-9+=.,_:@-]{1,128}$", key)) && !can(regex("(?i)^(ghr:|aws:|\\.\\.?$|_index$)", key)) && try(length(value) <= 256, false)],
      ]
    ]))
    error_message = "A pool may have 20 tags. A key has up to 128 letters, digits and +-=.,_:@, and cannot start with ghr: or aws:. A value has up to 256 characters."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : !(pool.public_ip && pool.dedicated_host)])
    error_message = "public_ip cannot be combined with dedicated_host. Use subnets that give public addresses."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.image_id == null || pool.ami_id_parameter == null])
    error_message = "Set image_id or ami_id_parameter, not both."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.image_id == null || can(regex("^(ami-\\w+|resolve:ssm:[\\w./:-]+)$", pool.image_id))])
    error_message = "image_id must be an id such as ami-0123abcd, or resolve:ssm: and the name of a parameter."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      pool.ami_id_parameter == null || (can(regex("^${local.parameter_arn_prefix}[\\w./-]+$", pool.ami_id_parameter)) && !can(regex("^ami-[0-9a-f]+$", pool.ami_id_parameter)))
    ])
    error_message = "ami_id_parameter must be the name or ARN of an SSM parameter. An image's id, or resolve:ssm: with a version or label, goes in image_id."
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
      pool.label_matchers == null ? true : length(pool.label_matchers) > 0 && alltrue([for label in flatten(pool.label_matchers) : can(regex("\\S", label))])
    ])
    error_message = "label_matchers needs at least one list, and no label may be empty."
  }

  # Such a runner gets these as arguments of its config command. src/fleet/config-argument.ts has the same rule.
  validation {
    condition = alltrue(flatten([
      for pool in var.runner_config : [
        for labels in [join(",", coalesce(pool.labels, [can(regex("^windows", pool.os)) ? "windows" : "linux"]))] : [
          for text in compact([labels, pool.organization_runners || pool.enterprise != null ? pool.runner_group : ""]) : !startswith(text, "--") && (
            can(regex("^[\\pL\\pN_,./:+=%~^-][\\pL\\pN_,./:+=%@#~^-]*$", text)) ||
            (can(regex(local.unix_label, labels)) && !can(regex(local.windows_label, labels)) && !can(regex("[\\pZ\\p{Cc}*?]", text))) ||
            (can(regex(local.windows_label, labels)) && !can(regex(local.unix_label, labels)) && !can(regex("[\"\\p{Cc}]", text)))
          )
        ]
      ] if !(pool.ephemeral && pool.jit_config)
    ]))
    error_message = "The labels and runner_group of a runner that is not JIT cannot hold a space, * or ? on Linux, or a double quote on Windows. For other punctuation, the labels must include one of linux, osx and windows."
  }

  validation {
    condition = alltrue([
      for policy in flatten([for pool in var.runner_config : pool.dynamic_labels[*]]) : alltrue(concat(
        [for key in concat(policy.blocked_keys, keys(policy.restricted_keys)) : can(regex("\\S", key))],
        [
          for rule in policy.restricted_keys : try(
            coalesce(rule.max, 0) >= 0 && alltrue([for glob in concat(coalesce(rule.allowed, []), coalesce(rule.denied, [])) : can(regex("\\S", glob))]),
            false,
          )
        ],
      ))
    ])
    error_message = "In dynamic_labels, no key, rule or glob may be empty, and max must be 0 or more."
  }

  validation {
    condition = alltrue([
      for policy in flatten([for pool in var.runner_config : pool.dynamic_labels[*]]) : alltrue([
        for key in concat(policy.blocked_keys, keys(policy.restricted_keys)) :
        try(contains(local.ec2_label_keys, trimprefix(lower(trimspace(key)), "ghr-ec2-")), false)
      ])
    ])
    error_message = "In dynamic_labels, each key must be that of a ghr-ec2- label, such as instance-type. docs/reference.md#dynamic-labels lists them."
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
    condition     = alltrue([for pool in var.runner_config : can(regex("^\\S{0,45}$", pool.runner_name_prefix))])
    error_message = "runner_name_prefix may have 45 characters at most, and no spaces."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.token_path == null || (can(regex("^(/[\\w.-]+)+$", pool.token_path)) && !can(regex("(?i)^/(aws|ssm)", pool.token_path)))])
    error_message = "token_path must be an SSM path such as /runners/tokens, with no slash at the end. SSM reserves those that start with /aws or /ssm."
  }

  # A pool's functions may overwrite, read and delete all that is below its token path.
  validation {
    condition = !anytrue(flatten([
      for key, pool in var.runner_config : [
        for name in concat(
          [for other, its in var.runner_config : coalesce(its.token_path, "/${var.prefix}-${other}/tokens") if other != key],
          flatten([for app in var.github_apps : values(app)]),
          compact(values(var.runner_config)[*].ami_id_parameter),
          var.github_token_parameter[*],
          var.webhook_secret_parameter[*],
          ["/${var.prefix}/pools", "/${var.prefix}/allow-list"],
        ) : startswith("${replace(name, "/^${local.parameter_arn_prefix}/", "")}/", "${coalesce(pool.token_path, "/${var.prefix}-${key}/tokens")}/")
      ]
    ]))
    error_message = "A token_path must hold only its pool's tokens, since the housekeeper deletes what is below it. It cannot be, or be above, another pool's path, a secret or /<prefix>/pools."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      try(length(pool.subnet_ids) > 0 && alltrue([for id in pool.subnet_ids : can(regex("^subnet-[\\w-]+$", id))]), false)
    ])
    error_message = "subnet_ids needs at least one entry, and each must be one id, such as subnet-0123abcd."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config :
      try(length(pool.instance_types) > 0 && alltrue([for type in pool.instance_types : can(regex("^[a-z0-9-]+\\.[a-z0-9-]+$", type))]), false)
    ])
    error_message = "instance_types needs at least one entry, and each must be one type, such as m6i.large."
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
      contains(local.time_zones, schedule.time_zone == null ? "UTC" : schedule.time_zone)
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
      pool.warm_pool == null || pool.scale_set != null ? true : pool.enterprise != null ? contains(["none", "enterprises/${pool.enterprise}"], coalesce(pool.warm_pool.owner, "none")) : can(regex(pool.organization_runners ? "^\\w[\\w-]{0,99}$" : "^\\w[\\w-]{0,99}/[\\w.-]{1,100}$", pool.warm_pool.owner)) && !can(regex("/\\.\\.?$", pool.warm_pool.owner))
    ])
    error_message = "warm_pool.owner must be an organisation for organization_runners, and owner/repository otherwise. An enterprise's pool needs none."
  }

  validation {
    condition     = alltrue([for pool in var.runner_config : pool.enterprise == null || can(regex("^\\w[\\w-]{0,99}$", pool.enterprise))])
    error_message = "enterprise must be a slug, such as big for github.com/enterprises/big."
  }

  validation {
    condition     = var.github_token_parameter != null || alltrue([for pool in var.runner_config : pool.enterprise == null])
    error_message = "A pool with an enterprise needs github_token_parameter, because no App may manage an enterprise's runners."
  }

  validation {
    condition = alltrue([
      for set in flatten([for pool in var.runner_config : pool.scale_set[*]]) :
      can(regex("^[\\w.-]{1,100}$", set.name)) && !can(regex("/\\.\\.?$", set.owner)) &&
      can(regex(can(regex(local.enterprise_owner, set.owner)) ? "^\\w+/\\w[\\w-]{0,99}$" : "^\\w[\\w-]{0,99}(/[\\w.-]{1,100})?$", set.owner))
    ])
    error_message = "scale_set takes a name of letters, digits and ._-, and an owner such as acme, acme/app or enterprises/big."
  }

  validation {
    condition = alltrue([
      for pool in var.runner_config : pool.scale_set == null ? true : (
        pool.ephemeral && pool.jit_config && pool.labels == null && pool.label_matchers == null && pool.dynamic_labels == null &&
        pool.job_retry == null && pool.enterprise == null && try(coalesce(pool.warm_pool.owner), pool.scale_set.owner) == pool.scale_set.owner
      )
    ])
    error_message = "A scale_set has ephemeral JIT runners, its name as their only label, and its own owner. Leave out ephemeral, jit_config, labels, label_matchers, dynamic_labels, job_retry, enterprise and warm_pool.owner."
  }

  validation {
    condition = alltrue([
      for keys in { for key, pool in var.runner_config : lower("${pool.scale_set.owner} ${pool.scale_set.name}") => key... if pool.scale_set != null } :
      length(keys) == 1
    ])
    error_message = "Two pools have the same scale_set."
  }

  validation {
    condition     = var.github_token_parameter != null || !anytrue([for pool in var.runner_config : can(regex(local.enterprise_owner, pool.scale_set.owner))])
    error_message = "An enterprise's scale_set needs github_token_parameter, because no App may manage an enterprise's runners."
  }

  validation {
    condition     = var.webhook_secret_parameter != null || alltrue([for pool in var.runner_config : pool.scale_set != null])
    error_message = "webhook_secret_parameter is required, unless every pool has a scale_set."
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
        period.idleCount >= 0 && period.idleCount % 1 == 0 && contains(["oldest_first", "newest_first"], period.evictionStrategy)
      ])
    ])
    error_message = "Each idle_config entry needs a whole idleCount of 0 or more, and an evictionStrategy of oldest_first or newest_first."
  }

  validation {
    condition = alltrue([
      for period in flatten(values(var.runner_config)[*].idle_config) :
      can(regex(local.cron, period.cron)) && !can(regex(local.cron_of_no_date, period.cron))
    ])
    error_message = "A cron in idle_config has the fields second (optional), minute, hour, day of month, month and day of week, such as \"* * 9-17 * * 1-5\". These are out of range or malformed: ${jsonencode([
      for period in flatten(values(var.runner_config)[*].idle_config) :
      period.cron if !can(regex(local.cron, period.cron)) || can(regex(local.cron_of_no_date, period.cron))
    ])}."
  }

  validation {
    condition = alltrue([for period in flatten(values(var.runner_config)[*].idle_config) : can(regex(local.idle_time_zone, period.timeZone))])
    error_message = "A timeZone in idle_config must be an IANA name such as Europe/Amsterdam, or an offset such as UTC+1. These are not: ${jsonencode([
      for period in flatten(values(var.runner_config)[*].idle_config) : period.timeZone if !can(regex(local.idle_time_zone, period.timeZone))
    ])}."
  }
}

locals {
  unix_label    = "(?i)(^|,)(linux|osx|macos)(,|$)"
  windows_label = "(?i)(^|,)windows(,|$)"

  enterprise_owner = "(?i)^enterprises/(.*)$"

  ec2_label_keys = regexall("\\S+", file("${path.module}/ec2-label-keys.txt"))
}

locals {
  is_windows = { for key, pool in var.runner_config : key => can(regex("^windows", pool.os)) }

  # The pools, with what follows from their other fields.
  pools = {
    for key, pool in var.runner_config : key => merge(pool, {
      labels            = coalesce(pool.labels, pool.scale_set != null ? tolist([pool.scale_set.name]) : distinct(["self-hosted", local.is_windows[key] ? "windows" : "linux", pool.architecture, key]))
      token_path        = coalesce(pool.token_path, "/${var.prefix}-${key}/tokens")
      boot_time_minutes = coalesce(pool.boot_time_minutes, local.is_windows[key] ? 15 : 5)
      has_standby       = anytrue([for schedule in flatten(pool.warm_pool[*].schedules) : schedule.standby > 0])

      organization_runners = pool.scale_set == null ? pool.organization_runners : !strcontains(pool.scale_set.owner, "/")
      enterprise           = try(regex(local.enterprise_owner, pool.scale_set.owner)[0], pool.enterprise)
    })
  }
}
