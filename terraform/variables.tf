# An input that holds objects is `any` here, so that inputs.tf sees every field that was given. modules/inputs has its type.

variable "prefix" {
  description = "Start of every name. A pool's `ghr:environment` is `<prefix>-<pool key>`."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,23}$", var.prefix)) && !can(regex("^(aws|ssm)", var.prefix))
    error_message = "prefix must be 1 to 24 lower-case letters, digits or hyphens, start with a letter, and not start with aws or ssm, which SSM reserves."
  }
}

variable "runner_config" {
  description = "The pools, by key. docs/terraform.md describes each field."
  type        = any
  nullable    = false
}

variable "github_apps" {
  description = "SSM parameter names for each GitHub App. The first App owns the webhook; more Apps add quota."
  type        = any
  nullable    = false
}

variable "webhook_secret_parameter" {
  description = "Name of the SSM parameter that holds the webhook secret. Leave it out if the pools are all scale sets."
  type        = string
  default     = null

  validation {
    condition     = var.webhook_secret_parameter == null || can(regex("^(arn:[\\w-]+:ssm:[\\w-]+:\\d+:parameter)?(/[\\w.-]+)+$", var.webhook_secret_parameter))
    error_message = "webhook_secret_parameter takes an SSM parameter name that starts with a slash, or an ARN; never the secret."
  }
}

variable "github_token_parameter" {
  description = "Name of the SSM parameter that holds a classic token with `manage_runners:enterprise`. An enterprise's runners need it."
  type        = string
  default     = null

  validation {
    condition     = var.github_token_parameter == null || can(regex("^(arn:[\\w-]+:ssm:[\\w-]+:\\d+:parameter)?(/[\\w.-]+)+$", var.github_token_parameter))
    error_message = "github_token_parameter takes an SSM parameter name that starts with a slash, or an ARN; never the token."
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
    condition     = var.ghes_url == null || can(regex("^https?://[\\w.-]+(:\\d{1,5})?(/\\S*)?$", var.ghes_url))
    error_message = "ghes_url must be an http(s) URL."
  }
}

variable "repository_allow_list" {
  description = "The `owner/name` of each repository that is served, or `owner/*` for all of an owner's. Empty serves the organisation that `runnerctl setup` was given."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for name in var.repository_allow_list : can(regex("^[^/\\s*?]+/([^/\\s*?]+|\\*)$", name))])
    error_message = "Each entry of repository_allow_list must be owner/name or owner/*. No other pattern is supported."
  }

  # The names of the list's pieces must fit in a function's environment.
  validation {
    condition     = length(var.repository_allow_list) <= 2000
    error_message = "repository_allow_list takes 2,000 repositories at most. Use owner/*, and choose the repositories where the App is installed."
  }
}

variable "pool_selection" {
  description = "Which of several matching pools gets a job."
  type        = string
  default     = "first"
  nullable    = false

  validation {
    condition     = contains(["first", "random", "all"], var.pool_selection)
    error_message = "pool_selection must be first, random or all."
  }
}

variable "reconciler" {
  description = "The scheduled search for queued jobs that have no runner on its way."
  type        = any
  default     = {}
  nullable    = false
}

variable "ledger" {
  description = "The DynamoDB table in which the functions remember jobs and instances."
  type        = any
  default     = {}
  nullable    = false
}

variable "runner_release" {
  description = "The release of actions/runner for pools with an `os`. It follows the latest unless `version` pins it."
  type        = any
  default     = {}
  nullable    = false
}

variable "function_sizes" {
  description = "Memory and reserved concurrency, by the keys of the `function_names` outputs. -1 reserves none."
  type        = any
  default     = {}
  nullable    = false
}

check "scale_up_is_not_throttled" {
  assert {
    condition     = !module.inputs.ledger.enabled || try(module.inputs.function_sizes.scale_up.reserved_concurrency, null) != 1
    error_message = "With a reserved_concurrency of 1 for scale_up, Lambda throttles a burst into waves 90 s apart. Leave it out, or give 2 or more."
  }
}

variable "instance_events" {
  description = "The function that takes EC2's spot interruption warnings and state changes."
  type        = any
  default     = {}
  nullable    = false
}

variable "job_events" {
  description = "An EventBridge bus with `workflow_job` events, if they do not all reach this module's webhook."
  type        = any
  default     = null
}

variable "github_budget" {
  description = "How much of GitHub's limits each function may use. Unset fields take the handlers' defaults."
  type        = any
  default     = {}
  nullable    = false
}

variable "ssm_writes_per_second" {
  description = "How many tokens are stored a second: 3, or 5 with SSM's higher throughput. Each is also deleted, and SSM deletes no more than that."
  type        = number
  default     = 3
  nullable    = false

  validation {
    condition     = contains(range(1, 1001), var.ssm_writes_per_second)
    error_message = "ssm_writes_per_second must be a whole number from 1 to 1000."
  }
}

check "tokens_can_be_deleted" {
  assert {
    condition     = var.ssm_writes_per_second <= 5
    error_message = "ssm_writes_per_second counts as 5. Every boot deletes its token, and SSM deletes 5 a second at most."
  }
}

variable "alarms" {
  description = "Addresses and ARNs to notify, and thresholds."
  type        = any
  default     = {}
  nullable    = false
}

variable "metrics_namespace" {
  description = "CloudWatch namespace of the handlers' metrics."
  type        = string
  default     = "GitHub Runners"
  nullable    = false
}

variable "lambda_zip" {
  description = "Path of runners.zip. Null takes the one that ships beside this module."
  type        = string
  default     = null
}

variable "lambda_vpc" {
  description = "Runs the functions in a VPC, which must reach GitHub, EC2, SSM, SQS and DynamoDB."
  type        = any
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

variable "tracing" {
  description = "Sends traces to X-Ray."
  type        = bool
  default     = false
  nullable    = false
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
  nullable    = false
}
