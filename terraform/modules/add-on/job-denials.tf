module "job_denials" {
  source = "../job-denials"
  count  = var.job_denials == null ? 0 : 1

  secret_parameters = module.inputs.job_denials.secret_parameters
  token_paths       = module.inputs.job_denials.token_paths
}

resource "aws_iam_role_policy" "job_denials" {
  count = var.job_denials == null ? 0 : length(module.inputs.job_denials.role_names)

  name   = "${var.prefix}-job-denials"
  role   = module.inputs.job_denials.role_names[count.index]
  policy = jsonencode({ Version = "2012-10-17", Statement = module.job_denials[0].statements })
}
