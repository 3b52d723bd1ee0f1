variable "prefix" {
  description = "The `prefix` of the terraform-aws-github-runner deployment."
  type        = string
}

variable "event_bus_name" {
  description = "Its EventBridge bus."
  type        = string
}

variable "environments" {
  description = "Its `ghr:environment` values: `<prefix>-<key>` for each multi-runner entry. Null means the prefix alone."
  type        = list(string)
  default     = null

  validation {
    condition     = var.environments == null ? true : length(var.environments) > 0
    error_message = "environments must be null or name at least one environment."
  }
}

variable "dead_letter_queue_names" {
  description = "Its dead-letter queues, by environment."
  type        = map(list(string))
  default     = {}

  validation {
    condition     = length(setsubtract(keys(var.dead_letter_queue_names), local.environments)) == 0
    error_message = "Each key of dead_letter_queue_names must be one of the environments."
  }
}

variable "ledger" {
  description = "The ledger's table, and the roles of that deployment's functions that may use it."
  type        = object({ enabled = optional(bool, true), role_names = optional(list(string), []) })
  default     = {}
}

variable "instance_events" {
  description = "Adds the function that takes EC2's events. It needs the SSM parameters of that deployment's GitHub App, by name or ARN."
  type = object({
    app_id_parameter         = string
    app_key_base64_parameter = string
    parameter_key_arn        = optional(string)
    ghes_url                 = optional(string)
  })
  default = null
}

variable "handler_metrics" {
  description = "Whether its zip was packaged with ENABLE_METRICS=true. Without that, the alarms on those metrics are left out."
  type        = bool
}

variable "metrics_namespace" {
  description = "Its metrics namespace."
  type        = string
  default     = "GitHub Runners"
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

variable "github_quota_reserve" {
  description = "The GITHUB_QUOTA_RESERVE that is packaged into the zip, if any. The quota alarm's default follows it."
  type        = number
  default     = null
}

variable "lambda_zip" {
  description = "Path of runners.zip. Null takes the one that ships beside this module."
  type        = string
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

variable "permissions_boundary_arn" {
  description = "Permissions boundary of the function's role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags of everything that the module creates."
  type        = map(string)
  default     = {}
}
