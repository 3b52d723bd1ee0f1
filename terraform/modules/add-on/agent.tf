# What a deployment of the incumbent needs to run the agent. See docs/migration.md#the-agent.

variable "runner_directory" {
  description = "Where its instances unpack the runner. Null means /opt/actions-runner."
  type        = string
  default     = null
}

module "agent" {
  source = "../agent"

  runner_directory = var.runner_directory
}

output "agent_install_script" {
  description = "Its `userdata_post_install`, which installs the agent on Linux."
  value       = module.agent.install_script
}

output "agent_policy_json" {
  description = "IAM policy that the role of its instances needs for the agent."
  value       = module.agent.policy_json
}
