# The launch template of a pool that the module boots, with its security group and log group.

data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  # Unlike "-runner", this is unlikely to be the name of the template and role that the pool brought before.
  name   = "${var.environment}-instances"
  region = data.aws_region.current.region
  is_arm = var.config.architecture == "arm64"

  system = {
    "amazon-linux-2023" = {
      image_parameter = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-${local.is_arm ? "arm64" : "x86_64"}"
      root_device     = "/dev/xvda"
    }
    "ubuntu-24.04" = {
      image_parameter = "/aws/service/canonical/ubuntu/server/24.04/stable/current/${local.is_arm ? "arm64" : "amd64"}/hvm/ebs-gp3/ami-id"
      root_device     = "/dev/sda1"
    }
    "windows-server-2022" = {
      image_parameter = "/aws/service/ami-windows-latest/Windows_Server-2022-English-Full-Base"
      root_device     = "/dev/sda1"
    }
    "windows-server-2025" = {
      image_parameter = "/aws/service/ami-windows-latest/Windows_Server-2025-English-Full-Base"
      root_device     = "/dev/sda1"
    }
  }[var.config.os]

  is_windows = startswith(var.config.os, "windows")
  tags       = merge({ Name = var.environment }, var.deployment.tags, var.config.tags)
  user_data  = local.is_windows ? local.windows_user_data : local.linux_user_data

  security_group_ids = coalesce(var.config.security_group_ids, aws_security_group.this[*].id)
}

data "aws_subnet" "first" {
  id = var.config.subnet_ids[0]
}

data "aws_ec2_instance_types" "other_architecture" {
  filter {
    name   = "instance-type"
    values = var.config.instance_types
  }

  filter {
    name   = "processor-info.supported-architecture"
    values = [local.is_arm ? "x86_64" : "arm64"]
  }
}

resource "aws_security_group" "this" {
  count = var.config.security_group_ids == null ? 1 : 0

  name_prefix = "${local.name}-"
  description = "Runners only connect outwards"
  vpc_id      = data.aws_subnet.first.vpc_id
  tags        = var.deployment.tags

  egress {
    protocol         = "-1"
    from_port        = 0
    to_port          = 0
    cidr_blocks      = ["0.0.0.0/0"]
    ipv6_cidr_blocks = ["::/0"]
  }

  lifecycle {
    create_before_destroy = true
  }

  # EC2 deletes no group that an instance still has. So when the pool is removed, Terraform waits here for its last job,
  # and only then deletes what the group depends on: the role and the log group that the job is using.
  depends_on = [
    aws_cloudwatch_log_group.this,
    aws_iam_instance_profile.this,
    aws_iam_role_policy.agent,
    aws_iam_role_policy.boot,
    aws_iam_role_policy.token,
  ]

  timeouts {
    delete = "1h"
  }
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/${var.environment}/instances"
  retention_in_days = var.deployment.log_retention_days
  tags              = merge(var.deployment.tags, var.config.tags)
}

resource "aws_launch_template" "this" {
  name                   = local.name
  image_id               = var.config.image_id
  user_data              = local.user_data
  vpc_security_group_ids = var.config.public_ip ? null : local.security_group_ids
  tags                   = var.deployment.tags

  # Scale-up launches the default version.
  update_default_version = true

  # The boot script and the agent end with a shutdown, so an instance needs no right to terminate itself.
  instance_initiated_shutdown_behavior = "terminate"

  iam_instance_profile {
    arn = aws_iam_instance_profile.this.arn
  }

  # EC2 takes the security groups from the interface if the template has one.
  dynamic "network_interfaces" {
    for_each = var.config.public_ip ? [true] : []
    content {
      associate_public_ip_address = true
      delete_on_termination       = true
      security_groups             = local.security_group_ids
    }
  }

  metadata_options {
    http_endpoint = "enabled"
    http_tokens   = "required"
    # A container is one hop further from the metadata service.
    http_put_response_hop_limit = var.config.docker ? 2 : 1
    # The tags tell the boot script that it is on a standby or a bake, and the agent that it is to retire.
    instance_metadata_tags = "enabled"
  }

  block_device_mappings {
    device_name = local.system.root_device

    ebs {
      volume_type           = "gp3"
      volume_size           = coalesce(var.config.disk_gb, local.is_windows ? 60 : 40)
      encrypted             = true
      delete_on_termination = true
    }
  }

  dynamic "tag_specifications" {
    for_each = ["instance", "volume"]
    content {
      resource_type = tag_specifications.value

      # The agent changes this to 1 once it is ready. Until then it tells `doctor --boot` that one is expected.
      tags = merge(local.tags, tag_specifications.value == "instance" && length(module.agent) > 0 ? { "ghr:agent" = "0" } : {})
    }
  }

  lifecycle {
    precondition {
      condition     = length(data.aws_ec2_instance_types.other_architecture.instance_types) == 0
      error_message = "The architecture of ${var.environment} is ${var.config.architecture}, which does not suit ${join(", ", data.aws_ec2_instance_types.other_architecture.instance_types)}."
    }

    precondition {
      condition     = length(local.user_data) * 3 / 4 <= 16384
      error_message = "With its hooks, the user data of ${var.environment} is over EC2's 16 KB. Let the hooks download what they run."
    }

    precondition {
      condition     = alltrue([for key in keys(local.tags) : can(regex("^[A-Za-z0-9+=.,_:@-]+$", key))])
      error_message = "EC2 launches no instance with tags in its metadata if a key has a space or a slash. Use letters, digits and +-=.,_:@ in the keys of tags."
    }
  }

  # An instance that boots before its role has its rights would never get its token.
  depends_on = [aws_iam_role_policy.boot, aws_iam_role_policy.token]
}
