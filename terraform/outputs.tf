output "webhook_url" {
  description = "The webhook URL to give the GitHub App, or null if the pools are all scale sets."
  value       = one(aws_lambda_function_url.webhook[*].function_url)
}

output "pools" {
  description = "By pool: its environment tag, build queue, token path, function names and the policy for its runner role. With an `os`, also that role and the instances' log group."
  value = {
    for key, pool in module.pool : key => {
      environment        = pool.environment
      build_queue        = pool.build_queue
      token_path         = pool.token_path
      runner_policy_json = pool.runner_policy_json
      runner_role_name   = one(pool.instances[*].role.name)
      log_group_name     = one(pool.instances[*].log_group_name)
      function_names     = { for role, function in pool.functions : role => function.name }
    }
  }
}

# Whatever is keyed by pool depends on all of runner_config, so a launch template that is passed in cannot read `pools`.
output "token_path_format" {
  description = "For a launch template of your own: `format(token_path_format, <pool key>)` is the pool's default token path."
  value       = "/${var.prefix}-%s/tokens"
}

output "function_names" {
  description = "The functions that serve all pools. Each has a role of the same name."
  value       = { for role, function in local.functions : role => function.name }
}

output "alarm_names" {
  description = "Names of all alarms."
  value       = module.monitoring.alarm_names
}

output "alarm_topic_arn" {
  description = "The SNS topic that every alarm notifies."
  value       = module.monitoring.alarm_topic_arn
}

output "dashboard_name" {
  description = "Name of the CloudWatch dashboard."
  value       = module.monitoring.dashboard_name
}

output "ledger_table_name" {
  description = "Name of the ledger's table, or null if the ledger is off."
  value       = one(module.ledger[*].table.name)
}
