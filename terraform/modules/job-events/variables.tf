variable "prefix" {
  description = "Start of every name."
  type        = string
}

variable "event_bus_name" {
  description = "The EventBridge bus that carries GitHub's `workflow_job` events."
  type        = string
}

variable "environments" {
  description = "The `ghr:environment` values of the fleets whose jobs are recorded."
  type        = list(string)
}

variable "lambda" {
  description = "Passed to the function module."
  type        = any
}
