data "aws_partition" "current" {}
data "aws_caller_identity" "current" {}

locals {
  account_id = data.aws_caller_identity.current.account_id
  arn_format = "arn:${data.aws_partition.current.partition}:%s:${data.aws_region.current.region}:${local.account_id}:%s"

  # Put together from the name, so that a plan already shows where each alarm goes.
  topic_arn = format(local.arn_format, "sns", aws_sns_topic.alarms.name)

  # An alarm can have five actions, so five of the user's leave no room for the topic, unless an address depends on it.
  is_topic_left_out = length(var.alarms.actions) == 5 && length(var.alarms.emails) == 0
  notified          = concat(local.is_topic_left_out ? [] : [local.topic_arn], var.alarms.actions)
}

# It is not encrypted, because CloudWatch may not use SNS's default key and its messages would be lost. They hold no secret.
resource "aws_sns_topic" "alarms" {
  name = "${var.name}-alarms"
  tags = var.tags
}

resource "aws_sns_topic_policy" "alarms" {
  arn = local.topic_arn

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "PublishAlarms"
      Effect    = "Allow"
      Principal = { Service = "cloudwatch.amazonaws.com" }
      Action    = ["sns:Publish"]
      Resource  = [local.topic_arn]
      Condition = {
        StringEquals = { "aws:SourceAccount" = local.account_id }
        ArnLike      = { "aws:SourceArn" = format(local.arn_format, "cloudwatch", "alarm:*") }
      }
    }]
  })
}

# An address gets nothing until its owner has followed the link in AWS's first mail.
resource "aws_sns_topic_subscription" "email" {
  for_each = toset(var.alarms.emails)

  topic_arn = local.topic_arn
  protocol  = "email"
  endpoint  = each.key
}
