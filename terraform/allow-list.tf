# The allow list can outgrow both a Lambda's 4 KB of environment and one SSM parameter, so it is stored in pieces.

locals {
  # A repository's full name has 140 characters at most, so 50 of them always fit in a parameter's 8 KB.
  allow_list_pieces = chunklist(var.repository_allow_list, 50)
  allow_list_path   = "/${var.prefix}/allow-list"
  allow_list_digest = substr(sha256(jsonencode(var.repository_allow_list)), 0, 8)
}

# A changed list gets new names, so a function reads either the whole old list or the whole new one during an apply.
resource "aws_ssm_parameter" "allow_list" {
  count = length(local.allow_list_pieces)

  name           = "${local.allow_list_path}/${local.allow_list_digest}-${count.index}"
  type           = "String"
  tier           = "Intelligent-Tiering"
  insecure_value = jsonencode(local.allow_list_pieces[count.index])
  tags           = var.tags

  lifecycle {
    create_before_destroy = true
  }
}

# This stands in for an empty repository_allow_list. `runnerctl setup` narrows it to the App's organisation, so that making
# the App public lets no stranger in.
resource "aws_ssm_parameter" "default_allow_list" {
  name           = "${local.allow_list_path}/default"
  type           = "String"
  insecure_value = jsonencode(["*/*"])
  tags           = var.tags

  lifecycle {
    ignore_changes = [insecure_value]
  }
}
