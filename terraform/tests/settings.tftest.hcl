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

run "safe_by_default" {
  assert {
    condition     = module.pool["linux"].functions.scale_down.environment.SCALE_DOWN_IDLE_CONFIRMATION_SECONDS == "300" && module.pool["linux"].functions.scale_down.environment.SCALE_DOWN_JOB_CHECK == "true"
    error_message = "The window and the job check must be on."
  }

  assert {
    condition     = module.pool["linux"].functions.scale_up.environment.ENABLE_JIT_CONFIG == "true" && module.pool["linux"].functions.scale_up.environment.ENABLE_JOB_QUEUED_CHECK == "false"
    error_message = "Runners must be ephemeral and JIT, with no look-up for a fresh dispatch."
  }

  assert {
    condition     = module.reconciler[0].environment.RECONCILE_LAUNCHES_PER_JOB == "9"
    error_message = "With no retries the reconciler gets nine of the ten launches."
  }

  assert {
    condition     = keys(module.pool["linux"].functions) == ["housekeeper", "scale_down", "scale_up"] && keys(output.function_names) == ["archive", "instance_events", "reconciler", "removed_pools", "webhook"]
    error_message = "Optional functions must be absent."
  }

  assert {
    condition = output.alarm_names == [
      "ci-instance-events-failed-runs",
      "ci-linux-builds-dlq-dead-letters",
      "ci-linux-failed-boots",
      "ci-linux-failed-launches",
      "ci-linux-failed-removals",
      "ci-linux-housekeeper-failed-runs",
      "ci-linux-interrupted-jobs",
      "ci-linux-oldest-dispatch",
      "ci-linux-overdue-dispatches",
      "ci-linux-scale-down-failed-runs",
      "ci-linux-scale-down-no-census",
      "ci-linux-scale-up-failed-runs",
      "ci-linux-scale-up-throttled",
      "ci-linux-silent-agents",
      "ci-linux-slow-starts",
      "ci-linux-unknown-instances",
      "ci-lost-table",
      "ci-low-github-quota",
      "ci-reconciler-failed-runs",
      "ci-reconciler-no-census",
      "ci-removed-pools-failed-runs",
      "ci-webhook-failed-deliveries",
      "ci-webhook-failed-runs",
      "ci-webhook-throttled",
      "ci-wrong-webhook-secret",
    ]
    error_message = "The set of alarms changed."
  }

  assert {
    condition     = module.monitoring.quota_threshold == 1501
    error_message = "Scans stop with 1,500 requests left, which must raise the alarm."
  }

  assert {
    condition = alltrue([
      for role, function in merge(local.functions, module.pool["linux"].functions) :
      lookup(function.environment, "LEDGER_TABLE", "none") == (role == "housekeeper" ? "none" : "ci-ledger") &&
      can(function.statements.UseLedger) == (role != "housekeeper")
    ])
    error_message = "The table's name and its grant must go together."
  }

  assert {
    condition = module.webhook[0].statements.UseLedger.Resource == module.ledger[0].table.resources && module.webhook[0].statements.UseLedger.Action == [
      "dynamodb:BatchGetItem", "dynamodb:DeleteItem", "dynamodb:PutItem", "dynamodb:Query",
    ]
    error_message = "The grant must cover item calls and queries on this table, and nothing else."
  }

  assert {
    condition     = length(aws_ssm_parameter.allow_list) == 0 && module.webhook[0].environment.PARAMETER_REPOSITORY_ALLOW_LIST_NAMES == "/ci/allow-list/default"
    error_message = "An empty allow list must leave the choice to setup."
  }
}

run "retries_and_a_larger_reserve" {
  variables {
    github_budget = { quota_reserve = 2500 }
    runner_config = {
      linux = {
        labels          = ["self-hosted", "linux"]
        launch_template = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn = "arn:aws:iam::111122223333:role/runner"
        subnet_ids      = ["subnet-1"]
        instance_types  = ["m6i.large"]
        job_retry       = { max_attempts = 1 }
      }
      arm = {
        labels                        = ["self-hosted", "arm"]
        launch_template               = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn               = "arn:aws:iam::111122223333:role/runner"
        subnet_ids                    = ["subnet-1"]
        instance_types                = ["m6i.large"]
        job_retry                     = { max_attempts = 5 }
        scale_up_max_launches_per_job = 4
      }
    }
  }

  assert {
    condition     = module.reconciler[0].environment.RECONCILE_LAUNCHES_PER_JOB == "6"
    error_message = "Four launches by scale-up leave six."
  }

  assert {
    condition     = module.monitoring.quota_threshold == 3751
    error_message = "The alarm must follow the reserve."
  }
}

run "without_the_reconciler_or_a_reserve" {
  variables {
    github_budget = { quota_reserve = 0 }
    reconciler    = { enabled = false }
    runner_config = {
      linux = {
        labels                        = ["self-hosted", "linux"]
        launch_template               = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn               = "arn:aws:iam::111122223333:role/runner"
        subnet_ids                    = ["subnet-1"]
        instance_types                = ["m6i.large"]
        job_retry                     = { max_attempts = 5 }
        scale_up_max_launches_per_job = 6
        ephemeral                     = false
      }
    }
  }

  assert {
    condition     = length(module.reconciler) == 0
    error_message = "Scale-up must keep overdue dispatches when nothing would bring them back."
  }

  assert {
    condition     = module.pool["linux"].functions.scale_up.environment.ENABLE_JIT_CONFIG == "false" && module.pool["linux"].functions.scale_up.environment.ENABLE_JOB_QUEUED_CHECK == "true"
    error_message = "Persistent runners use a registration token and check every job."
  }

  assert {
    condition     = module.monitoring.quota_threshold == 500
    error_message = "The alarm must fire before the quota is gone."
  }
}

run "every_option" {
  variables {
    alarms            = { github_quota_remaining = 200 }
    parameter_key_arn = "arn:aws:kms:eu-west-1:111122223333:key/1"
    tracing           = true
    lambda_vpc        = { subnet_ids = ["subnet-2"], security_group_ids = ["sg-1"] }
    job_events        = { event_bus_name = "github" }

    github_apps = [
      { id_parameter = "/app/id", key_base64_parameter = "/app/key" },
      { id_parameter = "/two/id", key_base64_parameter = "arn:aws:ssm:eu-west-1:444455556666:parameter/key", installation_id_parameter = "/two/installation" },
    ]

    runner_config = {
      linux = {
        labels           = ["self-hosted", "linux"]
        launch_template  = { name = "runner", arn = "arn:aws:ec2:eu-west-1:111122223333:launch-template/lt-1" }
        runner_role_arn  = "arn:aws:iam::111122223333:role/runner"
        subnet_ids       = ["subnet-1"]
        instance_types   = ["m6i.large"]
        ami_id_parameter = "/aws/service/ami"
        label_match      = "equal"
        dynamic_labels   = { restricted_keys = { ebs-volume-size = { max = 200 } } }
        warm_pool        = { owner = "acme/site", schedules = [{ expression = "rate(5 minutes)", size = 2 }] }
      }
    }
  }

  assert {
    condition     = module.pool["linux"].functions.warm_pool.environment.PARAMETER_GITHUB_APP_INSTALLATION_ID_NAME == ":/two/installation"
    error_message = "Installation ids must keep their positions."
  }

  assert {
    condition = toset(module.pool["linux"].functions.scale_up.statements.ReadParameters.Resource) == toset([
      "arn:aws:ssm:eu-west-1:111122223333:parameter/app/id",
      "arn:aws:ssm:eu-west-1:111122223333:parameter/app/key",
      "arn:aws:ssm:eu-west-1:111122223333:parameter/two/id",
      "arn:aws:ssm:eu-west-1:111122223333:parameter/two/installation",
      "arn:aws:ssm:eu-west-1:444455556666:parameter/key",
      "arn:aws:ssm:eu-west-1::parameter/aws/service/ami",
    ])
    error_message = "Scale-up must read the Apps' parameters and the AMI's, and no others."
  }

  assert {
    condition     = keys(module.pool["linux"].functions.housekeeper.statements) == ["DeleteTokens", "JoinVpc", "ListTokens", "WriteLogs", "WriteTraces"] && can(module.webhook[0].statements.DecryptParameters)
    error_message = "Only functions that read parameters may use their key."
  }

  assert {
    condition     = contains(module.pool["linux"].functions.scale_up.statements.UseLaunchResources.Resource, "arn:aws:ec2:eu-west-1:*:subnet/*")
    error_message = "A dynamic label may name any subnet."
  }

  assert {
    condition = alltrue([
      for route in jsondecode(aws_ssm_parameter.routes.insecure_value) :
      route.bidirectionalLabelMatch && route.enableDynamicLabels && route.dynamicLabelPolicy.restricted_keys["ebs-volume-size"].max == 200
    ])
    error_message = "The label rules must reach the routing table."
  }

  assert {
    condition     = module.job_events[0].function.environment.JOB_EVENT_ENVIRONMENTS == jsonencode(["ci-linux"])
    error_message = "Job events must be recorded on the pools' instances."
  }

  assert {
    condition     = module.monitoring.quota_threshold == 200
    error_message = "A given threshold must win."
  }
}

run "no_record_of_deliveries" {
  command = plan

  variables {
    reconciler = { enabled = false }
  }

  assert {
    condition     = contains(output.alarm_names, "ci-wrong-webhook-secret")
    error_message = "Without the reconciler a wrong secret stops every job, so it needs its alarm all the more."
  }
}
