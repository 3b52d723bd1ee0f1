output "launch_template" {
  description = "The pool's launch template."
  value       = { name = aws_launch_template.this.name, arn = aws_launch_template.this.arn }
}

output "role" {
  description = "The instances' role."
  value       = { name = aws_iam_role.this.name, arn = aws_iam_role.this.arn }
}

output "image_parameter" {
  description = "The public SSM parameter with the latest image. It is read at each launch, so patches need no apply."
  value       = var.config.image_id == null ? local.system.image_parameter : null
}

output "log_group_name" {
  description = "Where the instances send the logs of the boot and the runner."
  value       = aws_cloudwatch_log_group.this.name
}
