variable "environment" {
  description = "The pool's `ghr:environment`, and the start of every name."
  type        = string
}

variable "config" {
  description = "An entry of the root module's `runner_config` that has an `os`."
  type        = any
}

variable "token_path" {
  description = "The SSM path under which each instance finds its token."
  type        = string
}

variable "runner_policy_json" {
  description = "The policy that lets an instance collect its token, and stop itself as a standby, and that denies it the secrets."
  type        = string
}

variable "deployment" {
  description = "What the instances of all pools have in common."
  type = object({
    release_parameter    = optional(object({ name = string, arn = string }))
    log_retention_days   = number
    permissions_boundary = optional(string)
    tags                 = map(string)
  })
}
