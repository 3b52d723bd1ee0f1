# The types and defaults of the add-on's inputs that hold objects. This module creates nothing.

variable "ledger" {
  type = object({ enabled = optional(bool, true), role_names = optional(list(string), []) })
}

variable "instance_events" {
  type = object({
    app_id_parameter         = string
    app_key_base64_parameter = string
    parameter_key_arn        = optional(string)
    ghes_url                 = optional(string)
  })
}

variable "job_denials" {
  type = object({ role_names = list(string), secret_parameters = list(string), token_paths = optional(list(string), []) })

  validation {
    condition     = var.job_denials == null ? true : length(var.job_denials.secret_parameters) > 0
    error_message = "job_denials.secret_parameters must name the App's key and the webhook secret."
  }

  validation {
    condition     = var.job_denials == null ? true : alltrue([for path in var.job_denials.token_paths : can(regex("^(/[\\w.-]+)+/?$", path))])
    error_message = "Each of job_denials.token_paths must be an SSM path such as /runners/tokens."
  }
}

output "ledger" { value = var.ledger }
output "instance_events" { value = var.instance_events }
output "job_denials" { value = var.job_denials }
