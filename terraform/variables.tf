variable "prefix" {
  description = "Start of every name. A pool's `ghr:environment` is `<prefix>-<pool key>`."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,23}$", var.prefix)) && !can(regex("^(aws|ssm)", var.prefix))
    error_message = "prefix must be 1 to 24 lower-case letters, digits or hyphens, start with a letter, and not start with aws or ssm, which SSM reserves."
  }
}

variable "github_apps" {
  description = "SSM parameter names for each GitHub App. The first App owns the webhook; more Apps add quota."
  type = list(object({
    id_parameter              = string
    key_base64_parameter      = string
    installation_id_parameter = optional(string, "")
  }))

  validation {
    condition     = length(var.github_apps) > 0
    error_message = "github_apps needs at least one App."
  }

  validation {
    condition = alltrue([
      for name in concat(var.github_apps[*].id_parameter, var.github_apps[*].key_base64_parameter, compact(var.github_apps[*].installation_id_parameter)) :
      can(regex("^(/|arn:)[\\w./:-]+$", name))
    ])
    error_message = "github_apps takes SSM parameter names that start with a slash, or ARNs; never the values."
  }
}

variable "webhook_secret_parameter" {
  description = "Name of the SSM parameter that holds the webhook secret."
  type        = string

  validation {
    condition     = can(regex("^(/|arn:)[\\w./:-]+$", var.webhook_secret_parameter))
    error_message = "webhook_secret_parameter takes an SSM parameter name that starts with a slash, or an ARN; never the secret."
  }
}

variable "parameter_key_arn" {
  description = "The customer-managed KMS key of those parameters, if they have one."
  type        = string
  default     = null
}

variable "ghes_url" {
  description = "Web address of GitHub Enterprise Server or a ghe.com tenant. Null for github.com."
  type        = string
  default     = null

  validation {
    condition     = var.ghes_url == null || can(regex("^https?://[^/]", var.ghes_url))
    error_message = "ghes_url must be an http(s) URL."
  }
}

variable "repository_allow_list" {
  description = "The `owner/name` of each repository that is served, or `owner/*` for all of an owner's. Empty serves all."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.repository_allow_list : can(regex("^[^/\\s*?]+/([^/\\s*?]+|\\*)$", name))])
    error_message = "Each entry of repository_allow_list must be owner/name or owner/*. No other pattern is supported."
  }

  # The names of the list's pieces must fit in a function's environment.
  validation {
    condition     = length(var.repository_allow_list) <= 2000
    error_message = "repository_allow_list takes 2,000 repositories at most. Leave it empty, and choose the repositories where the App is installed."
  }
}

variable "pool_selection" {
  description = "Which of several matching pools gets a job."
  type        = string
  default     = "first"

  validation {
    condition     = contains(["first", "random", "all"], var.pool_selection)
    error_message = "pool_selection must be first, random or all."
  }
}

variable "reconciler" {
  description = "The scheduled search for queued jobs that have no runner on its way."
  type = object({
    enabled            = optional(bool, true)
    interval_minutes   = optional(number, 5)
    min_queued_seconds = optional(number, 300)
    redeliver_webhooks = optional(bool, true)
    spot_rerun         = optional(bool, true)
  })
  default = {}

  validation {
    condition     = contains([1, 2, 3, 4, 5], var.reconciler.interval_minutes)
    error_message = "reconciler.interval_minutes must be a whole number from 1 to 5."
  }

  validation {
    condition     = var.reconciler.min_queued_seconds >= 60 && var.reconciler.min_queued_seconds <= 900
    error_message = "reconciler.min_queued_seconds must be from 60 to 900."
  }

  validation {
    condition     = !var.reconciler.enabled || local.scale_up_launches_per_job <= 5
    error_message = "The reconciler needs five of a job's ten launches. In every pool, keep job_retry.max_attempts at 4 or less, or scale_up_max_launches_per_job at 5 or less."
  }
}

variable "ledger" {
  description = "The DynamoDB table in which the functions remember jobs and instances."
  type        = object({ enabled = optional(bool, true) })
  default     = {}
}

variable "runner_release" {
  description = "The release of actions/runner for pools with an `os`. It follows the latest unless `version` pins it."
  type = object({
    enabled      = optional(bool, true)
    version      = optional(string)
    releases_url = optional(string)
  })
  default = {}

  validation {
    condition     = var.runner_release.version == null || can(regex("^v?\\d+\\.\\d+\\.\\d+$", var.runner_release.version))
    error_message = "runner_release.version must be a version such as 2.336.0."
  }

  validation {
    condition     = var.runner_release.releases_url == null || can(regex("^https?://[^/]", var.runner_release.releases_url))
    error_message = "runner_release.releases_url must be an http(s) URL."
  }
}

variable "function_sizes" {
  description = "Memory and reserved concurrency, by the keys of the `function_names` outputs. -1 reserves none."
  type        = map(object({ memory_mb = optional(number), reserved_concurrency = optional(number) }))
  default     = {}

  validation {
    condition     = length(setsubtract(keys(var.function_sizes), local.function_kinds)) == 0
    error_message = "The keys of function_sizes must be among ${join(", ", local.function_kinds)}."
  }

  validation {
    condition = alltrue([
      for size in var.function_sizes :
      coalesce(size.memory_mb, 128) >= 128 && coalesce(size.memory_mb, 128) <= 10240 && coalesce(size.memory_mb, 128) % 1 == 0 &&
      coalesce(size.reserved_concurrency, 1) >= -1 && coalesce(size.reserved_concurrency, 1) % 1 == 0
    ])
    error_message = "function_sizes takes whole numbers: memory_mb from 128 to 10240, and reserved_concurrency from -1."
  }

  validation {
    condition     = var.ledger.enabled || contains([0, 1], try(coalesce(var.function_sizes.scale_up.reserved_concurrency), 1))
    error_message = "Without the ledger, scale_up needs a reserved_concurrency of 1: two invocations would count the same free slots."
  }
}

check "scale_up_is_not_throttled" {
  assert {
    condition     = !var.ledger.enabled || try(var.function_sizes.scale_up.reserved_concurrency, null) != 1
    error_message = "With a reserved_concurrency of 1 for scale_up, Lambda throttles a burst into waves 90 s apart. Leave it out, or give 2 or more."
  }
}

variable "instance_events" {
  description = "The function that takes EC2's spot interruption warnings and state changes."
  type        = object({ enabled = optional(bool, true) })
  default     = {}
}

variable "job_events" {
  description = "An EventBridge bus with `workflow_job` events, if they do not all reach this module's webhook."
  type        = object({ event_bus_name = string })
  default     = null
}

variable "github_budget" {
  description = "How much of GitHub's limits each function may use. Unset fields take the handlers' defaults."
  type = object({
    points_per_minute = optional(number)
    scan_max_requests = optional(number)
    quota_reserve     = optional(number)
  })
  default = {}

  validation {
    condition = alltrue([
      for field, least in { points_per_minute = 5, scan_max_requests = 10, quota_reserve = 0 } :
      var.github_budget[field] == null ? true : var.github_budget[field] >= least && var.github_budget[field] % 1 == 0
    ])
    error_message = "github_budget takes whole numbers: points_per_minute from 5, scan_max_requests from 10, quota_reserve from 0."
  }
}

variable "ssm_writes_per_second" {
  description = "Pace of SSM writes, which the pools share through the ledger. An account gets 3, or 10 with higher throughput."
  type        = number
  default     = 3

  validation {
    condition     = contains(range(1, 1001), var.ssm_writes_per_second)
    error_message = "ssm_writes_per_second must be a whole number from 1 to 1000."
  }
}

variable "alarms" {
  description = "ARNs to notify, and thresholds."
  type = object({
    actions                 = optional(list(string))
    census_silence_minutes  = optional(number)
    oldest_dispatch_seconds = optional(number)
    job_wait_seconds        = optional(number)
    failed_boots            = optional(number)
    interrupted_jobs        = optional(number)
    github_quota_remaining  = optional(number)
  })
  default = {}
}

variable "metrics_namespace" {
  description = "CloudWatch namespace of the handlers' metrics."
  type        = string
  default     = "GitHub Runners"
}

variable "lambda_zip" {
  description = "Path of runners.zip. Null takes the one that ships beside this module."
  type        = string
  default     = null
}

variable "lambda_vpc" {
  description = "Runs the functions in a VPC, which must reach GitHub, EC2, SSM, SQS and DynamoDB."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
  default     = null
}

variable "log_level" {
  description = "Least severe level that is logged."
  type        = string
  default     = "info"

  validation {
    condition     = contains(["debug", "info", "warn", "error"], var.log_level)
    error_message = "log_level must be debug, info, warn or error."
  }
}

variable "log_retention_days" {
  description = "How long logs are kept."
  type        = number
  default     = 30
}

variable "tracing" {
  description = "Sends traces to X-Ray."
  type        = bool
  default     = false
}

variable "permissions_boundary_arn" {
  description = "Permissions boundary of every role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags of everything that the module creates, and of the instances of pools with an `os`."
  type        = map(string)
  default     = {}
}
