data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  region = data.aws_region.current.region

  # The parameters that AWS publishes, such as the latest AMI ids, belong to no account.
  parameter_arns = [
    for name in var.readable_parameters : startswith(name, "arn:") ? name : format(
      "arn:%s:ssm:%s:%s:parameter/%s",
      data.aws_partition.current.partition,
      local.region,
      startswith(name, "/aws/service/") ? "" : data.aws_caller_identity.current.account_id,
      trimprefix(name, "/"),
    )
  ]

  common_rights = {
    WriteLogs = {
      actions   = ["logs:CreateLogStream", "logs:PutLogEvents"]
      resources = ["${aws_cloudwatch_log_group.this.arn}:*"]
    }
    ReadParameters = {
      actions   = ["ssm:GetParameters"]
      resources = local.parameter_arns
    }
    DecryptParameters = {
      actions    = ["kms:Decrypt"]
      resources  = length(var.readable_parameters) > 0 ? compact([var.lambda.parameter_key_arn]) : []
      conditions = { StringLike = { "kms:ViaService" = ["ssm.${local.region}.*"] } }
    }
    UseLedger = {
      actions   = flatten(local.ledger[*].actions)
      resources = flatten(local.ledger[*].resources)
    }
    WriteTraces = {
      actions   = ["xray:PutTraceSegments", "xray:PutTelemetryRecords"]
      resources = var.lambda.tracing ? ["*"] : []
    }
    JoinVpc = {
      actions = [
        "ec2:AssignPrivateIpAddresses",
        "ec2:CreateNetworkInterface",
        "ec2:DeleteNetworkInterface",
        "ec2:DescribeNetworkInterfaces",
        "ec2:DescribeSubnets",
        "ec2:UnassignPrivateIpAddresses",
      ]
      resources = var.lambda.vpc == null ? [] : ["*"]
      # The key is present in calls from the function's code, so only the Lambda service gets these rights.
      conditions = { Null = { "lambda:SourceFunctionArn" = ["true"] } }
    }
  }
}

resource "aws_iam_role" "this" {
  name                 = var.name
  permissions_boundary = var.lambda.permissions_boundary
  tags                 = var.lambda.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "this" {
  name = "handler"
  role = aws_iam_role.this.name

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for id, right in merge(local.common_rights, var.rights) : merge(
        { Sid = id, Effect = "Allow", Action = right.actions, Resource = right.resources },
        [for conditions in [try(right.conditions, {})] : { Condition = conditions } if length(conditions) > 0]...
      ) if length(right.resources) > 0
    ]
  })
}
