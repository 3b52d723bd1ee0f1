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

run "a_secret_in_place_of_its_name" {
  command         = plan
  expect_failures = [var.webhook_secret_parameter]

  variables {
    webhook_secret_parameter = "5f4dcc3b"
  }
}

run "a_pattern_that_would_match_no_repository" {
  command         = plan
  expect_failures = [var.repository_allow_list]

  variables {
    repository_allow_list = ["acme/*", "acme/web-*"]
  }
}

run "a_prefix_that_ssm_reserves" {
  command         = plan
  expect_failures = [var.prefix]

  variables {
    prefix = "aws-ci"
  }
}

run "a_slow_reconciler" {
  command         = plan
  expect_failures = [var.reconciler]

  variables {
    reconciler = { interval_minutes = 10 }
  }
}

run "more_than_ten_launches_a_job" {
  command         = plan
  expect_failures = [var.reconciler]

  variables {
    runner_config = {
      linux = {
        labels                        = ["self-hosted", "linux"]
        launch_template               = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn               = "arn:aws:iam::111122223333:role/runner"
        subnet_ids                    = ["subnet-1"]
        instance_types                = ["m6i.large"]
        job_retry                     = { max_attempts = 5 }
        scale_up_max_launches_per_job = 6
      }
    }
  }
}

run "no_pool" {
  command         = plan
  expect_failures = [var.runner_config]

  variables {
    runner_config = {}
  }
}

run "a_window_shorter_than_the_schedule" {
  command         = plan
  expect_failures = [var.runner_config]

  variables {
    runner_config = {
      linux = {
        labels                               = ["self-hosted", "linux"]
        launch_template                      = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn                      = "arn:aws:iam::111122223333:role/runner"
        subnet_ids                           = ["subnet-1"]
        instance_types                       = ["m6i.large"]
        scale_down_idle_confirmation_seconds = 60
        scale_down_interval_minutes          = 5
      }
    }
  }
}

run "a_spot_strategy_for_on_demand" {
  command         = plan
  expect_failures = [var.runner_config]

  variables {
    runner_config = {
      linux = {
        labels              = ["self-hosted", "linux"]
        launch_template     = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn     = "arn:aws:iam::111122223333:role/runner"
        subnet_ids          = ["subnet-1"]
        instance_types      = ["m6i.large"]
        capacity_type       = "on-demand"
        allocation_strategy = "diversified"
      }
    }
  }
}

run "an_organisation_warm_pool_for_repository_runners" {
  command         = plan
  expect_failures = [var.runner_config]

  variables {
    runner_config = {
      linux = {
        labels          = ["self-hosted", "linux"]
        launch_template = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn = "arn:aws:iam::111122223333:role/runner"
        subnet_ids      = ["subnet-1"]
        instance_types  = ["m6i.large"]
        warm_pool       = { owner = "acme", schedules = [{ expression = "rate(5 minutes)", size = 1 }] }
      }
    }
  }
}
