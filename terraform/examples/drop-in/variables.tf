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

variable "runners_zip" {
  description = "This project's runners.zip. The add-on's alarms need ENABLE_METRICS=true, which `runnerctl package` can put in it."
  type        = string
}

variable "stock_zips_directory" {
  description = "Holds webhook.zip and runner-binaries-syncer.zip from the terraform-aws-github-runner release."
  type        = string
}
