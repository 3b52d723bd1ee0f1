# What a job must not do with its instance's role, whichever other policies that role is given. Those that are often added,
# such as Session Manager's, can read every parameter. This module creates nothing.

variable "secret_parameters" {
  description = "Names or ARNs of the Apps' keys, the webhook secret and any classic token."
  type        = list(string)
}

variable "token_paths" {
  description = "The token path of every pool."
  type        = list(string)
}

variable "control_parameters" {
  description = "Names or patterns of the parameters that steer the deployment. A job may read them."
  type        = list(string)
  default     = []
}

locals {
  # A secret can be shared from another account, and all of a role's inline policies must fit in 10 KB.
  arn = "arn:*:ssm:*:*:parameter"

  secrets     = [for name in var.secret_parameters : "/${replace(name, "/^(arn:([^:]*:){4}parameter)?/?/", "")}"]
  token_paths = [for path in var.token_paths : trimsuffix(path, "/")]

  # "/a/b/c" has the ancestors "", "/a" and "/a/b".
  ancestors = distinct(flatten([
    for name in concat(local.secrets, local.token_paths) : [
      for depth in range(1, length(split("/", name))) : join("/", slice(split("/", name), 0, depth))
    ]
  ]))

  statements = [
    {
      Sid      = "KeepAppSecretsFromJobs"
      Effect   = "Deny"
      Action   = ["ssm:*"]
      Resource = formatlist("${local.arn}%s", local.secrets)
    },
    # A token is tagged with its instance. Whatever has no such tag, such as the path itself, is denied too.
    {
      Sid       = "KeepOtherTokensFromJobs"
      Effect    = "Deny"
      Action    = ["ssm:*"]
      Resource  = flatten([for path in local.token_paths : ["${local.arn}${path}", "${local.arn}${path}/*"]])
      Condition = { StringNotLike = { "ec2:SourceInstanceARN" = ["*/$${aws:ResourceTag/InstanceId}"] } }
    },
    # SSM checks only the path that is asked for, and then returns all below it, even what the caller is denied.
    {
      Sid      = "KeepAncestorPathsFromJobs"
      Effect   = "Deny"
      Action   = ["ssm:GetParametersByPath"]
      Resource = flatten([for path in local.ancestors : ["${local.arn}${path}", "${local.arn}${path}/"]])
    },
    {
      Sid      = "KeepJobsFromSteering"
      Effect   = "Deny"
      Action   = ["ssm:PutParameter", "ssm:DeleteParameter*"]
      Resource = formatlist("${local.arn}%s", var.control_parameters)
    },
    # What has these tags and is not in use is removed, so a job must not put them on someone else's image.
    {
      Sid       = "KeepBakeTagsFromJobs"
      Effect    = "Deny"
      Action    = ["ec2:CreateTags", "ec2:DeleteTags"]
      Resource  = ["*"]
      Condition = { "ForAnyValue:StringLike" = { "aws:TagKeys" = ["ghr:bake*"] } }
    },
  ]
}

output "statements" {
  description = "Statements for the policy of the instances' role."
  value       = [for statement in local.statements : statement if length(statement.Resource) > 0]
}
