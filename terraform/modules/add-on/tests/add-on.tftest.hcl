mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "111122223333" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::111122223333:role/mock" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:111122223333:function:mock" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:111122223333:rule/mock" } }
}

variables {
  prefix         = "gh"
  event_bus_name = "gh-runners"
}

run "without_handler_metrics" {
  variables {
    handler_metrics = false
  }

  assert {
    condition = output.alarm_names == [
      "gh-job-events-failed-runs",
      "gh-oldest-dispatch",
      "gh-scale-down-failed-runs",
      "gh-scale-up-failed-runs",
    ]
    error_message = "An alarm on a census that is never emitted would fire for good."
  }
}

run "multi_runner" {
  variables {
    github_quota_reserve    = 2500
    handler_metrics         = true
    environments            = ["gh-arm", "gh-x64"]
    dead_letter_queue_names = { gh-arm = ["arm-dlq"] }
  }

  assert {
    condition     = length(setsubtract(["gh-arm-scale-down-no-census", "gh-x64-scale-down-no-census", "arm-dlq-dead-letters"], output.alarm_names)) == 0
    error_message = "Each environment and dead-letter queue needs its alarm."
  }

  assert {
    condition     = module.job_events.function.statements.RecordStartedJobs.Condition.StringEquals["ec2:ResourceTag/ghr:environment"] == ["gh-arm", "gh-x64"]
    error_message = "Tagging must be confined to the named environments."
  }

  assert {
    condition     = module.monitoring.quota_threshold == 3751
    error_message = "The alarm must follow the reserve."
  }
}

run "a_dead_letter_queue_of_an_unknown_environment" {
  command         = plan
  expect_failures = [var.dead_letter_queue_names]

  variables {
    handler_metrics         = true
    dead_letter_queue_names = { other = ["dlq"] }
  }
}

run "the_ledger_and_instance_events" {
  variables {
    instance_events = { app_id_parameter = "/gh/app-id", app_key_base64_parameter = "/gh/app-key" }
    handler_metrics = true
    ledger          = { role_names = ["gh-scale-up", "gh-scale-down"] }
  }

  assert {
    condition     = output.ledger_table_name == "gh-ledger" && module.job_events.function.environment.LEDGER_TABLE == "gh-ledger"
    error_message = "The table's name must follow from the prefix, so that it can be packaged before the first apply."
  }

  assert {
    condition     = aws_iam_role_policy.ledger[*].role == ["gh-scale-up", "gh-scale-down"]
    error_message = "Each named role must get the policy."
  }

  assert {
    condition     = jsondecode(aws_iam_role_policy.ledger[0].policy).Statement == [module.job_events.function.statements.UseLedger]
    error_message = "The stock roles must get the same grant as the add-on's own function."
  }

  assert {
    condition     = module.instance_events[0].function.environment.INSTANCE_EVENT_ENVIRONMENTS == jsonencode(["gh"]) && contains(output.alarm_names, "gh-interrupted-jobs")
    error_message = "The function must watch the deployment's instances, and interrupted jobs must raise an alarm."
  }
}

run "without_the_ledger" {
  variables {
    handler_metrics = true
    ledger          = { enabled = false, role_names = ["gh-scale-up"] }
  }

  assert {
    condition     = output.ledger_table_name == null && length(aws_iam_role_policy.ledger) == 0 && !can(module.job_events.function.environment.LEDGER_TABLE)
    error_message = "Nothing of the ledger may remain."
  }
}
