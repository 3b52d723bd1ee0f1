variable "prefix" {
  description = "Start of the table's name."
  type        = string
}

variable "tags" {
  description = "Tags of the table."
  type        = map(string)
}

# The table has no backups or deletion protection, because every item expires and the handlers work without it.
resource "aws_dynamodb_table" "this" {
  name         = "${var.prefix}-ledger"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"
  range_key    = "sk"
  tags         = var.tags

  attribute {
    name = "pk"
    type = "S"
  }

  attribute {
    name = "sk"
    type = "S"
  }

  ttl {
    attribute_name = "expiresAt"
    enabled        = true
  }

  # This selects the account's AWS managed key, which needs no KMS rights in the callers' roles.
  server_side_encryption {
    enabled = true
  }
}

output "table" {
  description = "The table's name, and the actions and resources of the grant that a handler needs."
  value = {
    name      = aws_dynamodb_table.this.name
    actions   = formatlist("dynamodb:%s", ["BatchGetItem", "DeleteItem", "PutItem", "Query"])
    resources = [aws_dynamodb_table.this.arn]
  }
}
