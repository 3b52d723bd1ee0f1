# EC2 refuses a whole fleet that names two subnets of one zone. Asking zone by zone, rather than subnet by subnet,
# also works when the subnets are made in the same apply.

data "aws_availability_zones" "all" {}

data "aws_subnets" "in_zone" {
  for_each = toset(data.aws_availability_zones.all.names)

  filter {
    name   = "availability-zone"
    values = [each.key]
  }

  filter {
    name   = "subnet-id"
    values = distinct(flatten(values(local.pools)[*].subnet_ids))
  }

  lifecycle {
    # A dedicated host's launch uses only the first subnet.
    postcondition {
      condition     = alltrue([for pool in local.pools : pool.dedicated_host || length(setintersection(pool.subnet_ids, self.ids)) <= 1])
      error_message = "A pool may have one subnet in each zone, or EC2 refuses its launches. These are all in ${each.key}: ${join(", ", self.ids)}."
    }
  }
}
