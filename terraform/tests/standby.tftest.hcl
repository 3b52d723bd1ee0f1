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

run "off_by_default" {
  variables {
    runner_config = {
      linux = {
        os             = "amazon-linux-2023"
        capacity_type  = "on-demand"
        subnet_ids     = ["subnet-1"]
        instance_types = ["m6i.large"]
        warm_pool      = { owner = "acme/site", schedules = [{ expression = "cron(0 8 * * ? *)", size = 2 }] }
      }
    }
  }

  assert {
    condition = alltrue([
      for function in module.pool["linux"].functions :
      !can(function.environment.ENABLE_STANDBY) && !strcontains(jsonencode(function.statements), "ghr:standby")
    ]) && !strcontains(output.pools.linux.runner_policy_json, "StopInstances")
    error_message = "A warm pool without standbys must get none of their settings and rights."
  }
}

run "one_schedule_turns_it_on" {
  variables {
    runner_config = {
      linux = {
        os             = "amazon-linux-2023"
        capacity_type  = "on-demand"
        subnet_ids     = ["subnet-1"]
        instance_types = ["m6i.large"]
        warm_pool = { owner = "acme/site", standby_max_age_minutes = 600, schedules = [
          { expression = "cron(0 0 * * ? *)", size = 0 },
          { expression = "cron(0/5 8-17 ? * MON-FRI *)", size = 1, standby = 4, time_zone = "America/Argentina/Buenos_Aires" },
          { expression = "cron(* 18 * * ? *)", size = 0, standby = 2, time_zone = "UTC" },
          { expression = "cron(30 1-7,19-23 * * ? *)", size = 0, standby = 1 },
          { expression = "rate(1 hour)", size = 0, standby = 1 },
          { expression = "cron(0 0/1 * * ? *)", size = 0, standby = 1 },
        ] }
      }
    }
  }

  assert {
    condition     = [for role, function in module.pool["linux"].functions : role if can(function.environment.ENABLE_STANDBY)] == ["scale_up", "warm_pool"]
    error_message = "Scale-up and the warm pool must both know of the standbys."
  }

  assert {
    condition = (
      module.pool["linux"].functions.warm_pool.environment.STANDBY_MAX_AGE_MINUTES == "600" &&
      module.pool["linux"].functions.warm_pool.environment.PARAMETER_RUNNER_RELEASE_NAME == "/ci/runner-release"
    )
    error_message = "The warm pool must know when to replace a standby."
  }
}

run "the_most_schedules_that_runnerctl_simulate_prints" {
  command = plan

  variables {
    runner_config = {
      linux = {
        os                   = "amazon-linux-2023"
        subnet_ids           = ["subnet-1"]
        instance_types       = ["m6i.large"]
        organization_runners = true
        maximum_count        = -1
        warm_pool = { owner = "acme", schedules = [
          { expression = "cron(* 0-3 ? * MON-FRI *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 4-7 ? * MON-FRI *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 8-11 ? * MON-FRI *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 12-15 ? * MON-FRI *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 16-19 ? * MON-FRI *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 20-23 ? * MON-FRI *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 0-3 ? * SAT,SUN *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 4-7 ? * SAT,SUN *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 8-11 ? * SAT,SUN *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 12-15 ? * SAT,SUN *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 16-19 ? * SAT,SUN *)", size = 17, standby = 8, time_zone = "UTC" },
          { expression = "cron(* 20-23 ? * SAT,SUN *)", size = 17, standby = 8, time_zone = "UTC" },
        ] }
      }
    }
  }

  assert {
    condition     = module.pool["linux"].functions.warm_pool.environment.ENABLE_STANDBY == "true"
    error_message = "The printed block must give a pool with standbys."
  }
}
