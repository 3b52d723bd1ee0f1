variable "region" {
  description = "AWS region."
  type        = string
}

variable "prefix" {
  description = "Start of every name."
  type        = string
  default     = "runners"
}

variable "subnet_ids" {
  description = "One subnet for each zone, with a route to the internet, through a NAT gateway or public addresses."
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
  description = "A version of actions/runner to pin, or a mirror of its releases. By default the pools follow the latest."
  type        = object({ version = optional(string), releases_url = optional(string) })
  default     = {}
}

variable "warm_runners" {
  description = "Runners that the `large` pool keeps ready in office hours. They cost money while they wait."
  type        = number
  default     = 0
}

variable "standby_instances" {
  description = "Stopped instances that the `large` pool keeps ready in office hours. Only their disks cost money while they wait."
  type        = number
  default     = 0
}
