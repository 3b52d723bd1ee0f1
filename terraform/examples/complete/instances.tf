data "aws_ssm_parameter" "amazon_linux" {
  name = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
}

resource "aws_security_group" "runner" {
  name        = "${var.prefix}-runner"
  description = "Runners only dial out"
  vpc_id      = var.vpc_id
}

resource "aws_vpc_security_group_egress_rule" "runner" {
  security_group_id = aws_security_group.runner.id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_iam_role" "runner" {
  for_each = local.token_paths

  name = "${var.prefix}-${each.key}-runner"

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "runner" {
  for_each = local.token_paths

  name   = "collect-token"
  role   = aws_iam_role.runner[each.key].name
  policy = module.runners.pools[each.key].runner_policy_json
}

resource "aws_iam_instance_profile" "runner" {
  for_each = local.token_paths

  name = aws_iam_role.runner[each.key].name
  role = aws_iam_role.runner[each.key].name
}

resource "aws_launch_template" "runner" {
  for_each = local.token_paths

  name                   = "${var.prefix}-${each.key}"
  image_id               = data.aws_ssm_parameter.amazon_linux.insecure_value
  vpc_security_group_ids = [aws_security_group.runner.id]

  # Scale-up launches the default version.
  update_default_version = true

  # The boot script ends with a shutdown, so an instance needs no right to terminate itself.
  instance_initiated_shutdown_behavior = "terminate"

  user_data = base64encode(join("\n", [
    "#!/bin/bash",
    "export AWS_REGION='${var.region}'",
    "TOKEN_PATH='${each.value}'",
    "RUNNER_VERSION='${var.runner_release.version}'",
    "RUNNER_SHA256='${var.runner_release.sha256}'",
    file("${path.module}/boot.sh"),
  ]))

  iam_instance_profile {
    arn = aws_iam_instance_profile.runner[each.key].arn
  }

  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  block_device_mappings {
    device_name = "/dev/xvda"

    ebs {
      volume_type           = "gp3"
      volume_size           = 40
      encrypted             = true
      delete_on_termination = true
    }
  }

  tag_specifications {
    resource_type = "instance"
    tags          = { Name = "${var.prefix}-${each.key}" }
  }
}
