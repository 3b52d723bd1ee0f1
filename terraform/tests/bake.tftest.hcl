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
  prefix                   = "ci"
  webhook_secret_parameter = "/app/secret"
  github_apps              = [{ id_parameter = "/app/id", key_base64_parameter = "/app/key" }]
}

run "only_the_pool_that_bakes" {
  variables {
    runner_config = {
      baked = { os = "ubuntu-24.04", bake = true, subnet_ids = ["subnet-1"], instance_types = ["m6i.large"] }
      plain = { os = "ubuntu-24.04", subnet_ids = ["subnet-1"], instance_types = ["m6i.large"] }
    }
  }

  assert {
    condition = (
      module.pool["baked"].functions.bake.environment.BAKE_RECIPE == module.pool["baked"].functions.scale_up.environment.BAKE_RECIPE &&
      module.removed_pools.environment.BAKING_ENVIRONMENTS == "ci-baked"
    )
    error_message = "The functions must agree on which pool bakes, and on its recipe."
  }

  assert {
    condition = (
      !can(module.pool["plain"].functions.bake) && !can(module.pool["plain"].functions.scale_up.environment.BAKE_RECIPE) &&
      !strcontains(output.pools.plain.runner_policy_json, "StopInstances")
    )
    error_message = "A pool that does not bake must get none of its functions, settings and rights."
  }

  assert {
    condition     = !can(regex("/app/key|ssm:PutParameter", jsonencode(module.pool["baked"].functions.bake.statements)))
    error_message = "The bake function must neither read the App's key nor store a token."
  }
}
