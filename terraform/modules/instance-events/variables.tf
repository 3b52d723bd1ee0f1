variable "prefix" {
  description = "Start of every name."
  type        = string
}

variable "environments" {
  description = "The `ghr:environment` values of the fleets whose instances are watched."
  type        = list(string)
}

variable "github" {
  description = "The SSM parameters of the GitHub Apps, and the settings that name them."
  type        = object({ parameters = list(string), environment = map(string) })
}

variable "routes" {
  description = "The routing table and the build queues. With them, a runner that is lost before its job is replaced at once."
  type        = object({ parameter = string, queue_arns = list(string) })
  default     = null
}

variable "lambda" {
  description = "Passed to the function module."
  type        = any
}
