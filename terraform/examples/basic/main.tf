variable "subnet_ids" {
  description = "One subnet for each zone, with a route to the internet."
  type        = list(string)
}

variable "alarm_email" { type = string }

module "runners" {
  source = "../.."

  prefix                   = "runners"
  alarms                   = { emails = [var.alarm_email] }
  webhook_secret_parameter = "/github-app/webhook-secret"
  github_apps              = [{ id_parameter = "/github-app/app-id", key_base64_parameter = "/github-app/app-key-base64" }]

  runner_config = {
    x64 = {
      os             = "amazon-linux-2023"
      docker         = true
      instance_types = ["m6i.large", "m6a.large"]
      subnet_ids     = var.subnet_ids
    }
    arm64 = {
      os             = "ubuntu-24.04"
      architecture   = "arm64"
      instance_types = ["m7g.large", "m6g.large"]
      subnet_ids     = var.subnet_ids
    }
    windows = {
      os             = "windows-server-2025"
      instance_types = ["m6i.xlarge", "m6a.xlarge"]
      subnet_ids     = var.subnet_ids
    }
  }
}

output "webhook_url" {
  description = "The webhook URL to give the GitHub App."
  value       = module.runners.webhook_url
}
