module "function" {
  source = "../function"

  name                = "${var.prefix}-instance-events"
  kind                = "instance_events"
  handler             = "instanceEventHandler"
  description         = "Deregisters the runners of instances that have ended, and records spot interruptions"
  lambda              = var.lambda
  readable_parameters = var.github.parameters
  timeout_seconds     = 30
  memory_mb           = 256
  rights              = { DescribeInstances = { actions = ["ec2:DescribeInstances"], resources = ["*"] } }

  environment = merge(var.github.environment, {
    ENVIRONMENT                 = var.prefix
    INSTANCE_EVENT_ENVIRONMENTS = jsonencode(var.environments)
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
