output "function_name" {
  description = "Name of the job-event function and its role."
  value       = module.job_events.function.name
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
  description = "The value to package as LEDGER_TABLE: `<prefix>-ledger`. Null if the ledger is off."
  value       = one(module.ledger[*].table.name)
}

output "ledger_policy_json" {
  description = "Lets a role use the ledger. The roles in `ledger.role_names` already have it."
  value       = local.ledger_policy_json
}
