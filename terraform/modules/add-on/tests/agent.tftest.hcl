mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "111122223333" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::111122223333:role/mock" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:111122223333:function:mock" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:111122223333:rule/mock" } }
}

variables {
  handler_metrics = false
  prefix          = "gh"
  event_bus_name  = "gh-runners"
}

run "the_install_script_and_the_policy" {
  command = plan

  assert {
    condition     = strcontains(output.agent_install_script, "install.sh\" '/opt/actions-runner'")
    error_message = "The default must be the directory that the incumbent unpacks the runner into."
  }

  assert {
    condition     = length(base64gzip(output.agent_install_script)) * 3 / 4 < 5 * 1024
    error_message = "The script must leave most of the 16 KB of user data to the rest of the boot."
  }

  assert {
    condition = alltrue([
      for statement in jsondecode(output.agent_policy_json).Statement :
      statement.Condition.StringLike["aws:userid"] == ["*:$${ec2:InstanceID}"]
    ])
    error_message = "Every right must be confined to the instance that uses it."
  }

  assert {
    condition = {
      for statement in jsondecode(output.agent_policy_json).Statement :
      one(statement.Action) => try(statement.Condition["ForAllValues:StringLike"]["aws:TagKeys"], [])
    } == { "ec2:CreateTags" = ["ghr:agent", "ghr:retire_refused"], "ec2:DescribeInstanceAttribute" = [] }
    error_message = "An instance may write the agent's two tags, and change nothing else."
  }
}

run "another_directory" {
  command = plan

  variables {
    runner_directory = "/home/ci/actions runner"
  }

  assert {
    condition     = strcontains(output.agent_install_script, "install.sh\" '/home/ci/actions runner'")
    error_message = "The directory must reach the installer as one word."
  }
}
