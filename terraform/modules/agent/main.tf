# The agent that lets an instance retire with no race. This module creates nothing. See docs/scale-down.md#the-agent.

variable "runner_directory" {
  description = "Where the runner is unpacked on the instance."
  type        = string
  default     = "/opt/actions-runner"
  nullable    = false

  validation {
    condition     = can(regex("^/[\\w./ -]+$", var.runner_directory))
    error_message = "runner_directory must be an absolute path of letters, digits, spaces and . _ - /"
  }
}

locals {
  # User data holds 16 KB, so comments and indentation stay behind. So do the line ends of a checkout on Windows.
  files = {
    for name in ["agent.sh", "install.sh", "rehearse.mjs"] :
    name => replace(file("${path.module}/files/${name}"), "/(?m)^ *(?:#|//) .*\\n|^#?\\r?\\n|^ +|\\r/", "")
  }

  # The session of an instance's role is named after the instance.
  own_instance = { "aws:userid" = ["*:$${ec2:InstanceID}"] }
}

output "install_script" {
  description = "Shell commands to run as root, after the runner is unpacked and before it starts. If they fail, the boot goes on without the agent."
  value = join("\n", flatten([
    "(",
    "agent_home=$${RUNNER_AGENT_HOME:-/opt/runner-agent}",
    "mkdir -p \"$agent_home\" || exit",
    [for name, text in local.files : "cat >\"$agent_home/${name}\" <<'END_OF_AGENT_FILE' || exit\n${text}END_OF_AGENT_FILE"],
    "bash \"$agent_home/install.sh\" '${var.runner_directory}'",
    ") || echo 'The runner agent was not installed' >&2",
    "",
  ]))
}

output "policy_json" {
  description = "IAM policy for the instances' role. An instance may write the agent's two tags on itself, and read its own attributes."
  value = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Sid      = "AnswerRetirementRequests"
        Effect   = "Allow"
        Action   = ["ec2:CreateTags"]
        Resource = ["arn:*:ec2:*:*:instance/*"]
        Condition = {
          StringLike                = local.own_instance
          "ForAllValues:StringLike" = { "aws:TagKeys" = ["ghr:agent", "ghr:retire_refused"] }
          Null                      = { "aws:TagKeys" = ["false"] }
        }
      },
      {
        Sid       = "ReadOwnShutdownBehavior"
        Effect    = "Allow"
        Action    = ["ec2:DescribeInstanceAttribute"]
        Resource  = ["arn:*:ec2:*:*:instance/*"]
        Condition = { StringLike = local.own_instance }
      },
    ]
  })
}
