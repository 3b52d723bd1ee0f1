resource "aws_iam_role" "this" {
  name                 = local.name
  permissions_boundary = var.deployment.permissions_boundary
  tags                 = var.deployment.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_instance_profile" "this" {
  name = aws_iam_role.this.name
  role = aws_iam_role.this.name
  tags = var.deployment.tags
}

resource "aws_iam_role_policy" "token" {
  name   = "token"
  role   = aws_iam_role.this.name
  policy = var.runner_policy_json
}

locals {
  # The session of an instance's role is named after the instance.
  tag_itself_statement = {
    Sid      = "TagItself"
    Effect   = "Allow"
    Action   = ["ec2:CreateTags"]
    Resource = ["arn:*:ec2:*:*:instance/*"]
    Condition = {
      StringLike                = { "aws:userid" = ["*:$${ec2:InstanceID}"] }
      "ForAllValues:StringLike" = { "aws:TagKeys" = ["ghr:sealed", "ghr:usage"] }
      Null                      = { "aws:TagKeys" = ["false"] }
    }
  }

  # AWS's managed policy for this would also let a job read every SSM parameter.
  session_manager_statement = {
    Sid    = "ServeSessionManager"
    Effect = "Allow"
    Action = [
      "ssm:UpdateInstanceInformation",
      "ssmmessages:CreateControlChannel",
      "ssmmessages:CreateDataChannel",
      "ssmmessages:OpenControlChannel",
      "ssmmessages:OpenDataChannel",
    ]
    Resource = ["*"]
  }
}

resource "aws_iam_role_policy" "boot" {
  name = "boot"
  role = aws_iam_role.this.name

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        {
          Sid      = "WriteLogs"
          Effect   = "Allow"
          Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
          Resource = ["${aws_cloudwatch_log_group.this.arn}:*"]
        },
      ],
      [
        for parameter in var.deployment.release_parameter[*] :
        { Sid = "ReadRunnerRelease", Effect = "Allow", Action = ["ssm:GetParameter"], Resource = [parameter.arn] }
      ],
      [for statement in [local.tag_itself_statement] : statement if !local.is_windows],
      [for statement in [local.session_manager_statement] : statement if var.config.session_manager],
    )
  })
}

resource "aws_iam_role_policy" "agent" {
  count = length(module.agent)

  name   = "agent"
  role   = aws_iam_role.this.name
  policy = module.agent[0].policy_json
}
