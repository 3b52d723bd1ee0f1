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

  runner_config = {
    linux   = { os = "amazon-linux-2023", subnet_ids = ["subnet-1", "subnet-1"], instance_types = ["m6i.large", "m6i.large"] }
    arm     = { os = "ubuntu-24.04", architecture = "arm64", subnet_ids = ["subnet-1"], instance_types = ["m7g.large"] }
    windows = { os = "windows-server-2025", subnet_ids = ["subnet-1"], instance_types = ["m6i.large"] }
  }
}

run "an_os_is_enough" {
  assert {
    condition = { for key, pool in module.pool : key => pool.functions.scale_up.environment.RUNNER_LABELS } == {
      linux   = "self-hosted,linux,x64"
      arm     = "self-hosted,linux,arm64,arm"
      windows = "self-hosted,windows,x64"
    }
    error_message = "The default labels are self-hosted, the system, the architecture and the pool's key."
  }

  assert {
    condition = { for key, pool in module.pool : key => pool.functions.scale_up.environment.AMI_ID_SSM_PARAMETER_NAME } == {
      linux   = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
      arm     = "/aws/service/canonical/ubuntu/server/24.04/stable/current/arm64/hvm/ebs-gp3/ami-id"
      windows = "/aws/service/ami-windows-latest/Windows_Server-2025-English-Full-Base"
    }
    error_message = "Each launch must read the latest image of its system and architecture."
  }

  assert {
    condition     = [for pool in module.pool : pool.functions.scale_down.environment.RUNNER_BOOT_TIME_IN_MINUTES] == ["5", "5", "15"]
    error_message = "Windows needs longer to boot."
  }

  assert {
    condition     = module.pool["linux"].functions.scale_up.environment.SUBNET_IDS == "subnet-1" && module.pool["linux"].functions.scale_up.environment.INSTANCE_TYPES == "m6i.large"
    error_message = "EC2 refuses a fleet that repeats a subnet or a type."
  }

  assert {
    condition     = [for name in output.alarm_names : name if strcontains(name, "runner-release")] == ["ci-stale-runner-release"]
    error_message = "A release that is not kept current must raise an alarm."
  }
}

run "a_baked_image_on_an_enterprise_server_with_no_internet" {
  variables {
    ghes_url       = "https://github.example.com"
    runner_release = { enabled = false }
    runner_config = {
      linux = { os = "amazon-linux-2023", image_id = "ami-1", subnet_ids = ["subnet-1"], instance_types = ["m6i.large"] }
    }
  }

  assert {
    condition     = !can(module.pool["linux"].functions.scale_up.environment.AMI_ID_SSM_PARAMETER_NAME) && !can(output.function_names.runner_release)
    error_message = "Nothing may replace the image or its runner."
  }
}

run "sizes_and_a_pinned_release" {
  variables {
    runner_release = { version = "2.336.0" }
    function_sizes = { scale_up = { reserved_concurrency = 5 }, scale_down = { memory_mb = 1024 }, reconciler = { reserved_concurrency = -1 } }
  }

  assert {
    condition = (
      module.pool["arm"].functions.scale_up.size == { memory_mb = 512, reserved_concurrency = 5 } &&
      module.pool["arm"].functions.scale_down.size == { memory_mb = 1024, reserved_concurrency = 1 } &&
      module.reconciler[0].size == { memory_mb = 512, reserved_concurrency = -1 }
    )
    error_message = "Each given size must replace its default, and only that."
  }

  assert {
    condition     = module.runner_release[0].environment.RUNNER_RELEASE_VERSION == "2.336.0" && contains(output.alarm_names, "ci-superseded-runner-release")
    error_message = "A pin must reach the function, and raise an alarm before GitHub refuses it."
  }
}
