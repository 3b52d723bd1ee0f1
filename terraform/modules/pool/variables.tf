variable "prefix" {
  description = "The deployment's name."
  type        = string
}

variable "environment" {
  description = "The `ghr:environment` of the pool's instances, and the start of every name."
  type        = string
}

variable "config" {
  description = "One entry of the root module's `runner_config`, as the inputs module types and completes it."
  type        = any
}

variable "github" {
  description = "The settings of a handler that calls GitHub, and the SSM parameters that they name."
  type        = object({ environment = map(string), scan_environment = map(string), parameters = list(string) })
}

variable "ssm_writes_per_second" {
  description = "Pace of each function's SSM writes."
  type        = number
}

variable "job_denials" {
  description = "The statements that keep secrets and other instances' tokens from jobs."
  type        = any
}

variable "lambda" {
  description = "Passed to the function module."
  type        = any
}

variable "instances" {
  description = "Passed to the instances module as `deployment`."
  type        = any
}
