variable "name" {
  description = "Name of the function and its role, and the `service` of its logs and metrics."
  type        = string
}

variable "kind" {
  description = "The function's key in `lambda.sizes`, where a user overrides its memory and concurrency."
  type        = string
  default     = ""
}

variable "handler" {
  description = "The bundle's export to call."
  type        = string
}

variable "description" {
  description = "What the function does."
  type        = string
}

variable "lambda" {
  description = "What all functions of a deployment have in common."
  type = object({
    zip                  = string
    log_level            = string
    log_retention_days   = number
    metrics_namespace    = string
    deployment           = optional(string)
    permissions_boundary = optional(string)
    parameter_key_arn    = optional(string)
    ledger               = optional(object({ name = string, actions = list(string), resources = list(string) }))
    tracing              = optional(bool, false)
    vpc                  = optional(object({ subnet_ids = list(string), security_group_ids = list(string) }))
    tags                 = map(string)
    sizes                = optional(map(object({ memory_mb = number, reserved_concurrency = number })), {})
  })
}

variable "timeout_seconds" {
  description = "Time limit of one invocation."
  type        = number
}

variable "memory_mb" {
  description = "Memory, which also sets the share of a CPU."
  type        = number
  default     = 512
}

variable "serial" {
  description = "Allow one invocation at a time."
  type        = bool
  default     = false
}

variable "uses_ledger" {
  description = "Whether the function gets the deployment's ledger, if there is one."
  type        = bool
  default     = true
}

variable "environment" {
  description = "The handler's settings. Nulls are left out."
  type        = map(string)
}

variable "readable_parameters" {
  description = "Names or ARNs of the SSM parameters that the handler reads."
  type        = list(string)
  default     = []
}

variable "rights" {
  description = "IAM grants by statement id. A grant with no resources is left out."
  type = map(object({
    actions    = list(string)
    resources  = list(string)
    conditions = optional(map(map(list(string))), {})
  }))
}

variable "schedules" {
  description = "EventBridge schedules that invoke the function, each with an optional JSON event and time zone."
  type        = list(object({ expression = string, input = optional(string), time_zone = optional(string) }))
  default     = []
}
