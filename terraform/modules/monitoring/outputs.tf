output "alarm_names" {
  description = "Names of all alarms."
  value       = keys(aws_cloudwatch_metric_alarm.this)
}

output "alarm_topic_arn" {
  description = "The SNS topic that every alarm notifies."
  value       = local.topic_arn
}

output "dashboard_name" {
  description = "Name of the dashboard."
  value       = aws_cloudwatch_dashboard.this.dashboard_name
}

output "quota_threshold" {
  description = "The low-github-quota alarms fire when fewer requests than this are left."
  value       = local.quota_threshold
}
