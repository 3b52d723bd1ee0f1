variable "region" {
  description = "AWS region."
  type        = string
}

variable "prefix" {
  description = "Start of every name."
  type        = string
  default     = "runners"
}

variable "vpc_id" {
  description = "VPC of the instances."
  type        = string
}

variable "subnet_ids" {
  description = "Subnets with a route to the internet, through a NAT gateway or public addresses."
  type        = list(string)
}

variable "secrets_path" {
  description = "SSM path that holds `app-id`, `app-key-base64` and `webhook-secret`."
  type        = string
  default     = "/github-app"
}

variable "alarm_actions" {
  description = "ARNs to notify, such as an SNS topic."
  type        = list(string)
  default     = []
}

variable "organization" {
  description = "The GitHub organisation that the App is installed on."
  type        = string
}

variable "ghes_url" {
  description = "Web address of GitHub Enterprise Server. Null for github.com."
  type        = string
  default     = null
}

variable "runner_release" {
  description = "A release of actions/runner, and the SHA-256 of its linux-x64 archive from the release notes."
  type        = object({ version = string, sha256 = string })

  validation {
    condition     = can(regex("^\\d+\\.\\d+\\.\\d+$", var.runner_release.version)) && can(regex("^[0-9a-f]{64}$", var.runner_release.sha256))
    error_message = "runner_release needs a version with no leading v, and a sha256 of 64 hex digits."
  }
}

variable "warm_runners" {
  description = "Runners that the `large` pool keeps ready in office hours. They cost money while they wait."
  type        = number
  default     = 0
}
