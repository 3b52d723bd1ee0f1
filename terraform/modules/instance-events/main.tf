data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  instances    = ["arn:${data.aws_partition.current.partition}:ec2:${data.aws_region.current.region}:${data.aws_caller_identity.current.account_id}:instance/*"]
  in_our_pools = { StringEquals = { "ec2:ResourceTag/ghr:environment" = var.environments } }
}

module "function" {
  source = "../function"

  name                = "${var.prefix}-instance-events"
  kind                = "instance_events"
  handler             = "instanceEventHandler"
  description         = "Takes out idle runners that EC2 has warned, and deregisters those of instances that have ended"
  lambda              = var.lambda
  readable_parameters = concat(var.github.parameters, var.routes[*].parameter)
  timeout_seconds     = 30
  memory_mb           = 256

  # After a spot warning it takes the instance out as scale-down would, and so needs the same rights.
  rights = {
    DescribeInstances = { actions = ["ec2:DescribeInstances"], resources = ["*"] }
    TagInstances = {
      actions   = ["ec2:CreateTags", "ec2:DeleteTags"]
      resources = local.instances
      conditions = merge(local.in_our_pools, {
        "ForAllValues:StringLike" = { "aws:TagKeys" = ["ghr:*"] }
        # DeleteTags with no keys removes every tag, and would pass the test above.
        Null = { "aws:TagKeys" = ["false"] }
      })
    }
    TerminateInstances = { actions = ["ec2:TerminateInstances"], resources = local.instances, conditions = local.in_our_pools }
    SendDispatches     = { actions = ["sqs:SendMessage"], resources = flatten(var.routes[*].queue_arns) }
  }

  environment = merge(var.github.environment, {
    ENVIRONMENT                 = var.prefix
    INSTANCE_EVENT_ENVIRONMENTS = jsonencode(var.environments)
    PARAMETER_RUNNER_POOLS_NAME = one(var.routes[*].parameter)
  })
}

# EC2's events carry no tags, so the rule matches every instance in the region, and the function tells ours apart.
resource "aws_cloudwatch_event_rule" "instances" {
  name = "${var.prefix}-instance-events"
  tags = var.lambda.tags

  event_pattern = jsonencode({
    source      = ["aws.ec2"]
    detail-type = ["EC2 Spot Instance Interruption Warning", "EC2 Instance State-change Notification"]
    # A warning has no state.
    detail = { state = ["shutting-down", "terminated", { exists = false }] }
  })
}

resource "aws_lambda_permission" "instances" {
  function_name = module.function.name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.instances.arn
}

resource "aws_cloudwatch_event_target" "instances" {
  rule = aws_cloudwatch_event_rule.instances.name
  arn  = module.function.arn

  depends_on = [aws_lambda_permission.instances]
}
