output "name" {
  description = "Name of the function and its role."
  value       = aws_lambda_function.this.function_name
}

output "arn" {
  description = "ARN of the function."
  value       = aws_lambda_function.this.arn
}

output "environment" {
  description = "The variables that the function runs with."
  value       = aws_lambda_function.this.environment[0].variables
}

output "statements" {
  description = "The statements of the role's policy, by id."
  value       = { for statement in jsondecode(aws_iam_role_policy.this.policy).Statement : statement.Sid => statement }
}

output "size" {
  description = "The function's memory, and its reserved concurrency or -1."
  value       = { memory_mb = aws_lambda_function.this.memory_size, reserved_concurrency = aws_lambda_function.this.reserved_concurrent_executions }
}
