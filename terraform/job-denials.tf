module "job_denials" {
  source = "./modules/job-denials"

  secret_parameters  = concat(module.inputs.github_apps[*].key_base64_parameter, var.webhook_secret_parameter[*], var.github_token_parameter[*])
  token_paths        = values(local.pools)[*].token_path
  control_parameters = ["/${var.prefix}/pools", "/${var.prefix}/runner-release", "${local.allow_list_path}/*"]
}
