output "environment" {
  description = "The `ghr:environment` of the pool's instances."
  value       = var.environment
}

output "build_queue" {
  description = "The queue that scale-up consumes."
  value       = { name = aws_sqs_queue.builds.name, arn = aws_sqs_queue.builds.arn, url = aws_sqs_queue.builds.url }
}

output "scale_set" {
  description = "The pool's `scaleSet` in the routing table, or null."
  value       = local.scale_set
}

output "dead_letter_queue_names" {
  description = "Names of the dead-letter queues."
  value       = [for queue in aws_sqs_queue.dead_letters : queue.name]
}

output "functions" {
  description = "The outputs of the function module, by role in the pool."
  value = merge(
    { scale_up = module.scale_up, scale_down = module.scale_down, housekeeper = module.housekeeper },
    { for function in module.job_retry : "job_retry" => function },
    { for function in module.warm_pool : "warm_pool" => function },
    { for function in module.bake : "bake" => function },
  )
}

output "token_path" {
  description = "The SSM path under which each instance finds its token."
  value       = local.token_path
}

output "runner_policy_json" {
  description = "Lets an instance read and delete its own token, and stop itself while it is an unclaimed standby or a bake. Denies it the secrets and all other tokens."
  value       = local.runner_policy_json
}

output "instances" {
  description = "The outputs of the instances module, or null if the pool brings its launch template."
  value       = one(module.instances[*])
}
