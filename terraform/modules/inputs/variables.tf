# The types, defaults and rules of the root module's inputs that hold objects. This module creates nothing.

variable "prefix" {
  type = string
}

variable "webhook_secret_parameter" {
  type = string
}

variable "github_token_parameter" {
  type = string
}

variable "github_apps" {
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
      can(regex("^${local.parameter_arn_prefix}(/[\\w.-]+)+$", name))
    ])
    error_message = "github_apps takes SSM parameter names that start with a slash, or ARNs; never the values."
  }
}

variable "reconciler" {
  type = object({
    enabled            = optional(bool, true)
    interval_minutes   = optional(number, 5)
    min_queued_seconds = optional(number, 300)
    redeliver_webhooks = optional(bool, true)
    spot_rerun         = optional(bool, true)
  })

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
  type = object({ enabled = optional(bool, true) })
}

variable "runner_release" {
  type = object({
    enabled      = optional(bool, true)
    version      = optional(string)
    releases_url = optional(string)
  })

  validation {
    condition     = var.runner_release.version == null || can(regex("^v?\\d+\\.\\d+\\.\\d+$", var.runner_release.version))
    error_message = "runner_release.version must be a version such as 2.336.0."
  }

  validation {
    condition     = var.runner_release.releases_url == null || can(regex("^https?://[\\w.-]+(:\\d{1,5})?(/\\S*)?$", var.runner_release.releases_url))
    error_message = "runner_release.releases_url must be an http(s) URL."
  }
}

variable "function_sizes" {
  type = map(object({ memory_mb = optional(number), reserved_concurrency = optional(number) }))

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

variable "instance_events" {
  type = object({ enabled = optional(bool, true) })
}

variable "job_events" {
  type = object({ event_bus_name = string })
}

variable "github_budget" {
  type = object({
    points_per_minute = optional(number)
    scan_max_requests = optional(number)
    quota_reserve     = optional(number)
  })

  validation {
    condition = alltrue([
      for field, least in { points_per_minute = 5, scan_max_requests = 10, quota_reserve = 0 } :
      var.github_budget[field] == null ? true : var.github_budget[field] >= least && var.github_budget[field] % 1 == 0
    ])
    error_message = "github_budget takes whole numbers: points_per_minute from 5, scan_max_requests from 10, quota_reserve from 0."
  }
}

variable "lambda_vpc" {
  type = object({ subnet_ids = list(string), security_group_ids = list(string) })
}

locals {
  parameter_arn_prefix = "(arn:[\\w-]+:ssm:[\\w-]+:\\d*:parameter)?"

  # The first dispatch launches once, and each retry once more.
  scale_up_launches_per_job = max([
    for config in var.runner_config : min(try(config.job_retry.max_attempts, 0) + 1, config.scale_up_max_launches_per_job)
  ]...)
}
