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

output "recipe" {
  description = "Changes whenever an image that was baked earlier would no longer be the machine that is asked for."
  value       = substr(sha256(jsonencode([aws_launch_template.this.user_data, var.config.image_id, var.config.ami_id_parameter, var.config.disk_gb])), 0, 16)
}

output "tags" {
  description = "The tags of the instances and their volumes."
  value       = local.tags
}
