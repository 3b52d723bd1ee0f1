locals {
  ledger = var.uses_ledger ? var.lambda.ledger : null
  size   = lookup(var.lambda.sizes, var.kind, { memory_mb = null, reserved_concurrency = null })

  environment = merge(var.environment, {
    LOG_LEVEL                    = var.lambda.log_level
    POWERTOOLS_SERVICE_NAME      = var.name
    POWERTOOLS_METRICS_NAMESPACE = var.lambda.metrics_namespace
    METRICS_DEPLOYMENT           = var.lambda.deployment
    POWERTOOLS_TRACE_ENABLED     = var.lambda.tracing
    LEDGER_TABLE                 = one(local.ledger[*].name)
    ENABLE_METRICS               = lookup(var.environment, "ENABLE_METRICS", true)
  })
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${var.name}"
  retention_in_days = var.lambda.log_retention_days
  tags              = var.lambda.tags
}

resource "aws_lambda_function" "this" {
  function_name                  = var.name
  description                    = var.description
  role                           = aws_iam_role.this.arn
  filename                       = var.lambda.zip
  source_code_hash               = filebase64sha256(var.lambda.zip)
  handler                        = "index.${var.handler}"
  runtime                        = "nodejs24.x"
  architectures                  = ["arm64"]
  timeout                        = var.timeout_seconds
  memory_size                    = coalesce(local.size.memory_mb, var.memory_mb)
  reserved_concurrent_executions = coalesce(local.size.reserved_concurrency, var.serial ? 1 : -1)
  tags                           = var.lambda.tags

  environment {
    variables = { for name, value in local.environment : name => value if value != null }
  }

  tracing_config {
    mode = var.lambda.tracing ? "Active" : "PassThrough"
  }

  dynamic "vpc_config" {
    for_each = var.lambda.vpc[*]
    content {
      subnet_ids         = vpc_config.value.subnet_ids
      security_group_ids = vpc_config.value.security_group_ids
    }
  }

  # Lambda checks the role's rights when a VPC or a queue is attached.
  depends_on = [aws_iam_role_policy.this]
}
