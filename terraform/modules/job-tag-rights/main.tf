# Shared by the two handlers that record which job an instance runs.

variable "environments" {
  description = "The `ghr:environment` values of the instances that may be tagged."
  type        = list(string)
}

data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

output "rights" {
  description = "Grants in the form that the function module takes."
  value = {
    DescribeInstances = {
      actions   = ["ec2:DescribeInstances"]
      resources = ["*"]
    }
    RecordStartedJobs = {
      actions   = ["ec2:CreateTags", "ec2:DeleteTags"]
      resources = ["arn:${data.aws_partition.current.partition}:ec2:${data.aws_region.current.region}:${data.aws_caller_identity.current.account_id}:instance/*"]
      conditions = {
        StringEquals              = { "ec2:ResourceTag/ghr:environment" = var.environments }
        "ForAllValues:StringLike" = { "aws:TagKeys" = ["ghr:started_job:*"] }
        # DeleteTags with no keys removes every tag, and would pass the test above.
        Null = { "aws:TagKeys" = ["false"] }
      }
    }
  }
}
