mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "111122223333" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::111122223333:role/mock" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:111122223333:function:mock" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:111122223333:rule/mock" } }
  mock_resource "aws_sqs_queue" { defaults = { arn = "arn:aws:sqs:eu-west-1:111122223333:mock" } }
}

variables {
  prefix                   = "ci"
  webhook_secret_parameter = "/app/secret"
  github_apps              = [{ id_parameter = "/app/id", key_base64_parameter = "/app/key" }]

  runner_config = {
    linux = {
      labels          = ["self-hosted", "linux"]
      launch_template = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
      runner_role_arn = "arn:aws:iam::111122223333:role/runner"
      subnet_ids      = ["subnet-1"]
      instance_types  = ["m6i.large"]
    }
  }
}

run "without_the_ledger" {
  variables {
    ledger = { enabled = false }
  }

  assert {
    condition = output.ledger_table_name == null && alltrue([
      for function in merge(local.functions, module.pool["linux"].functions) :
      !can(function.environment.LEDGER_TABLE) && !can(function.statements.UseLedger)
    ])
    error_message = "Nothing of the ledger may remain."
  }

  assert {
    condition     = module.pool["linux"].functions.scale_up.size.reserved_concurrency == 1 && !contains(output.alarm_names, "ci-linux-scale-up-throttled")
    error_message = "Scale-ups must take turns, so their throttles are no cause for alarm."
  }
}

run "the_largest_allow_list_with_the_longest_names" {
  variables {
    prefix                = "a-prefix-of-24-character"
    repository_allow_list = [for pair in setproduct(range(2), range(1000)) : format("%039d/%0100d", pair[0], pair[1])]
  }

  assert {
    condition     = flatten([for piece in aws_ssm_parameter.allow_list : jsondecode(piece.insecure_value)]) == flatten(var.repository_allow_list)
    error_message = "The pieces must add up to the list."
  }

  assert {
    condition     = alltrue([for piece in aws_ssm_parameter.allow_list : length(piece.insecure_value) <= 8192])
    error_message = "Each piece must fit in an SSM parameter."
  }

  assert {
    condition = alltrue([
      for function in [module.webhook[0], module.reconciler[0]] :
      length(jsonencode(function.environment)) < 3072 && length(split(",", function.environment.PARAMETER_REPOSITORY_ALLOW_LIST_NAMES)) == 40
    ])
    error_message = "Both readers must get every piece, and keep 1 KB of their environment for the Apps' parameter names."
  }
}
