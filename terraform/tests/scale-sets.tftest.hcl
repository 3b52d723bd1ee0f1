mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "111122223333" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::111122223333:role/mock" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:111122223333:function:mock" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:111122223333:rule/mock" } }
  mock_resource "aws_sqs_queue" { defaults = { arn = "arn:aws:sqs:eu-west-1:111122223333:mock" } }
  mock_resource "aws_iam_instance_profile" { defaults = { arn = "arn:aws:iam::111122223333:instance-profile/mock" } }
}

variables {
  prefix                 = "ci"
  github_apps            = [{ id_parameter = "/app/id", key_base64_parameter = "/app/key" }]
  github_token_parameter = "/app/token"
  repository_allow_list  = ["Acme/app"]

  runner_config = {
    app = {
      scale_set      = { name = "ci-linux", owner = "acme/app" }
      os             = "amazon-linux-2023"
      subnet_ids     = ["subnet-1"]
      instance_types = ["m6i.large"]
      warm_pool      = { schedules = [{ expression = "rate(1 minute)", size = 1 }] }
    }
    shared = {
      scale_set      = { name = "ci-linux", owner = "enterprises/big" }
      runner_group   = "Builders"
      os             = "amazon-linux-2023"
      subnet_ids     = ["subnet-1"]
      instance_types = ["m6i.large"]
    }
  }
}

run "sets_alone" {
  assert {
    condition     = output.webhook_url == null && contains(keys(output.function_names), "scale_sets") && !contains(keys(output.function_names), "webhook")
    error_message = "Scale sets alone need the listener, and no webhook."
  }

  assert {
    condition     = jsondecode(local.routes)[1].scaleSet == { name = "ci-linux", owner = "enterprises/big", runnerGroup = "Builders", disableAutoUpdate = false }
    error_message = "The routing table must give the listener each pool's own group."
  }

  assert {
    condition = alltrue([
      module.pool["shared"].functions.scale_up.environment.RUNNER_ENTERPRISE == "big",
      module.pool["app"].functions.scale_up.environment.RUNNER_LABELS == "ci-linux",
      module.pool["app"].functions.warm_pool.environment.RUNNER_OWNER == "acme/app",
      jsondecode(module.pool["app"].functions.warm_pool.environment.RUNNER_POOLS)[0].scaleSet.name == "ci-linux",
    ])
    error_message = "A pool's owner and label must follow from its set."
  }

  assert {
    condition     = !can(regex("RunInstances|CreateFleet|TerminateInstances|PutParameter", jsonencode(module.scale_sets[0].statements)))
    error_message = "The listener must be able to neither launch nor terminate."
  }

  assert {
    condition     = contains(output.alarm_names, "ci-scale-sets-no-census") && contains(output.alarm_names, "ci-scale-sets-failed-runs")
    error_message = "A listener that stops or fails must raise an alarm."
  }
}

run "an_allow_list_cannot_narrow_a_set" {
  command = plan

  variables {
    repository_allow_list = ["acme/site"]
  }

  expect_failures = [aws_ssm_parameter.routes]
}
