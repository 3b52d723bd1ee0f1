data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  partition  = data.aws_partition.current.partition
  region     = data.aws_region.current.region
  account_id = data.aws_caller_identity.current.account_id
  ec2_arn    = "arn:${local.partition}:ec2:${local.region}:${local.account_id}"

  token_path     = var.config.token_path
  token_path_arn = "arn:${local.partition}:ssm:${local.region}:${local.account_id}:parameter${local.token_path}"

  github_environment = merge(var.github.environment, { ENVIRONMENT = var.environment })

  in_this_pool = { StringEquals = { "ec2:ResourceTag/ghr:environment" = [var.environment] } }

  fleet_rights = {
    DescribeInstances = {
      actions   = ["ec2:DescribeInstances"]
      resources = ["*"]
    }
    TagInstances = {
      actions    = ["ec2:CreateTags"]
      resources  = ["${local.ec2_arn}:instance/*"]
      conditions = merge(local.in_this_pool, local.own_tags_only)
    }
  }

  own_tags_only = {
    "ForAllValues:StringLike" = { "aws:TagKeys" = ["ghr:*"] }
    # DeleteTags with no keys removes every tag, and would pass the test above.
    Null = { "aws:TagKeys" = ["false"] }
  }

  terminate_instances = {
    actions    = ["ec2:TerminateInstances"]
    resources  = ["${local.ec2_arn}:instance/*"]
    conditions = local.in_this_pool
  }

  queue_consumer_actions = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
}
