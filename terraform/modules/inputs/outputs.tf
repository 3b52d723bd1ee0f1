output "pools" {
  description = "The entries of `runner_config`, with what follows from their other fields."
  value       = local.pools
}

output "scale_up_launches_per_job" {
  description = "The most launches that a dispatch and its retries make in any pool."
  value       = local.scale_up_launches_per_job
}

output "github_apps" { value = var.github_apps }
output "reconciler" { value = var.reconciler }
output "ledger" { value = var.ledger }
output "runner_release" { value = var.runner_release }
output "function_sizes" { value = var.function_sizes }
output "instance_events" { value = var.instance_events }
output "job_events" { value = var.job_events }
output "github_budget" { value = var.github_budget }
output "lambda_vpc" { value = var.lambda_vpc }
