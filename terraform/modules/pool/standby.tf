# The rights that standby instances add. A pool without them gets none of these.

locals {
  start_standbys = {
    actions    = ["ec2:StartInstances"]
    resources  = var.config.has_standby ? ["${local.ec2_arn}:instance/*"] : []
    conditions = merge(local.in_this_pool, { Null = { "ec2:ResourceTag/ghr:standby" = ["false"] } })
  }

  # A shutdown terminates an instance, so a standby has to ask EC2 to stop it. The claim takes this right away, so no job has it.
  stop_self_statement = {
    Sid      = "StopSelfAsStandby"
    Effect   = "Allow"
    Action   = ["ec2:StopInstances"]
    Resource = ["${local.ec2_arn}:instance/*"]
    Condition = {
      # The session of an instance's role is named after the instance.
      StringLike = { "aws:userid" = ["*:$${ec2:InstanceID}"] }
      Null       = { "ec2:ResourceTag/ghr:standby" = ["false"], "ec2:ResourceTag/ghr:standby_claimed_at" = ["true"] }
    }
  }
}
