# An input that holds an object is `any` here, so that inputs.tf sees every field that was given.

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
  nullable    = false

  validation {
    condition     = length(setsubtract(keys(var.dead_letter_queue_names), local.environments)) == 0
    error_message = "Each key of dead_letter_queue_names must be one of the environments."
  }
}

variable "ledger" {
  description = "The ledger's table, and the roles of that deployment's functions that may use it."
  type        = any
  default     = {}
  nullable    = false
}

variable "instance_events" {
  description = "Adds the function that takes EC2's events. It needs the SSM parameters of that deployment's GitHub App, by name or ARN."
  type        = any
  default     = null
}

variable "job_denials" {
  description = "The roles of its instances, and the secrets and token paths that they are denied whatever else they are granted."
  type        = any
  default     = null
}

variable "handler_metrics" {
  description = "Whether its zip was packaged with ENABLE_METRICS=true. Without that, the alarms on those metrics are left out."
  type        = bool
}

variable "metrics_namespace" {
  description = "Its metrics namespace."
  type        = string
  default     = "GitHub Runners"
  nullable    = false
}

variable "alarms" {
  description = "Addresses and ARNs to notify, and thresholds."
  type        = any
  default     = {}
  nullable    = false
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
  nullable    = false

  validation {
    condition     = contains(["debug", "info", "warn", "error"], var.log_level)
    error_message = "log_level must be debug, info, warn or error."
  }
}

variable "log_retention_days" {
  description = "How long logs are kept."
  type        = number
  default     = 30
  nullable    = false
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
  nullable    = false
}
