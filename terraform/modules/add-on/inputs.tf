# As in the root module, the inputs are checked for unknown fields as they were given, and get their types in a module.

module "inputs" {
  source = "./inputs"

  ledger          = var.ledger
  instance_events = var.instance_events
  job_denials     = var.job_denials
}

locals {
  environments = coalesce(var.environments, [var.prefix])
}

module "known_fields" {
  source = "../known-fields"

  objects = [
    {
      given = { ledger = try(keys(var.ledger), []) }
      known = ["enabled", "role_names"]
    },
    {
      given = { instance_events = try(keys(var.instance_events), []) }
      known = ["app_id_parameter", "app_key_base64_parameter", "parameter_key_arn", "ghes_url"]
    },
    {
      given = { job_denials = try(keys(var.job_denials), []) }
      known = ["role_names", "secret_parameters", "token_paths"]
    },
    {
      given = { alarms = try(keys(var.alarms), []) }
      known = [
        "emails", "actions", "census_silence_minutes", "oldest_dispatch_seconds", "job_wait_seconds", "failed_boots", "interrupted_jobs", "github_quota_remaining",
      ]
    },
  ]
}
