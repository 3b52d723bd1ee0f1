variable "name" {
  description = "The deployment's prefix, which names the dashboard and the topic."
  type        = string
}

variable "deployments" {
  description = "The `METRICS_DEPLOYMENT` of the functions, or the `ENVIRONMENT` of those that have none."
  type        = list(string)
}

variable "has_ledger" {
  description = "Whether the functions have a table."
  type        = bool
}

variable "pools" {
  description = "Queues by `ghr:environment`. Each pool has the functions `<environment>-scale-up` and `-scale-down`, and with standbys `-warm-pool`."
  type        = map(object({ build_queue_name = string, dead_letter_queue_names = list(string), has_standby = optional(bool, false), bakes = optional(bool, false) }))
}

variable "other_function_names" {
  description = "Further functions whose errors raise an alarm."
  type        = list(string)
}

variable "unthrottled_function_names" {
  description = "The functions that Lambda should never throttle. One that runs an invocation at a time is throttled by design."
  type        = list(string)
  default     = []
}

variable "webhook_function_name" {
  description = "The function behind the function URL, if there is one."
  type        = string
  default     = null
}

variable "instance_events_function_name" {
  description = "The function that takes EC2's events, if there is one."
  type        = string
  default     = null
}

variable "reconciler" {
  description = "The reconciler, if there is one, and whether it reads the App's failed deliveries."
  type        = object({ function_name = string, environment = string, reads_deliveries = bool })
  default     = null
}

variable "scale_sets" {
  description = "The listener of the scale sets, if there is one."
  type        = object({ function_name = string, environment = string })
  default     = null
}

variable "runner_release" {
  description = "The function that stores the runner's release, if there is one, and whether GitHub will refuse its pinned version one day."
  type        = object({ function_name = string, environment = string, pin_expires = bool })
  default     = null
}

variable "metrics_namespace" {
  description = "Namespace of the handlers' own metrics."
  type        = string
}

variable "handler_metrics" {
  description = "Whether the handlers emit metrics. If not, only the alarms on AWS's metrics are made."
  type        = bool
  default     = true
}

variable "alarms" {
  description = "Who is told, and the thresholds. Unset fields take these defaults; that of github_quota_remaining follows github_quota_reserve."
  type = object({
    emails                  = optional(list(string), [])
    actions                 = optional(list(string), [])
    census_silence_minutes  = optional(number, 15)
    oldest_dispatch_seconds = optional(number, 1800)
    job_wait_seconds        = optional(number, 600)
    failed_boots            = optional(number, 3)
    interrupted_jobs        = optional(number, 3)
    github_quota_remaining  = optional(number)
  })

  validation {
    condition     = alltrue([for address in var.alarms.emails : can(regex("^[^@\\s,;<>]+@[^@\\s,;<>]+\\.[^@\\s,;<>]+$", address))])
    error_message = "Each entry of alarms.emails must be one address, such as ops@example.com."
  }

  validation {
    condition     = var.alarms.census_silence_minutes >= 10 && var.alarms.census_silence_minutes % 5 == 0
    error_message = "alarms.census_silence_minutes must be a multiple of 5, and 10 or more."
  }

  validation {
    condition     = min(var.alarms.oldest_dispatch_seconds, var.alarms.job_wait_seconds, var.alarms.failed_boots, var.alarms.interrupted_jobs, coalesce(var.alarms.github_quota_remaining, 1)) >= 1
    error_message = "alarms.oldest_dispatch_seconds, job_wait_seconds, failed_boots, interrupted_jobs and github_quota_remaining must be 1 or more."
  }
}

variable "github_quota_reserve" {
  description = "The functions' GITHUB_QUOTA_RESERVE, at which their scans stop."
  type        = number
  default     = 1000
  nullable    = false
}

variable "tags" {
  description = "Tags of the alarms and the topic."
  type        = map(string)
}
