data "aws_partition" "current" {}
data "aws_caller_identity" "current" {}

locals {
  # Spelt out, because a data source would copy the secrets into the state.
  secrets = {
    for name in ["app-id", "app-key-base64", "webhook-secret"] : name => {
      name = "${var.secrets_path}/${name}"
      arn  = "arn:${data.aws_partition.current.partition}:ssm:${var.region}:${data.aws_caller_identity.current.account_id}:parameter${var.secrets_path}/${name}"
    }
  }
}

module "runners" {
  source  = "github-aws-runners/github-runner/aws"
  version = "7.11.0"

  # The swap, and a schedule that reads each runner several times in each window.
  runners_lambda_zip             = var.runners_zip
  scale_down_schedule_expression = "rate(1 minute)"

  prefix                            = var.prefix
  aws_region                        = var.region
  vpc_id                            = var.vpc_id
  subnet_ids                        = var.subnet_ids
  webhook_lambda_zip                = "${var.stock_zips_directory}/webhook.zip"
  runner_binaries_syncer_lambda_zip = "${var.stock_zips_directory}/runner-binaries-syncer.zip"
  eventbridge                       = { enable = true }

  github_app = {
    id_ssm             = local.secrets["app-id"]
    key_base64_ssm     = local.secrets["app-key-base64"]
    webhook_secret_ssm = local.secrets["webhook-secret"]
  }
}

module "add_on" {
  source = "../../modules/add-on"

  prefix          = var.prefix
  event_bus_name  = module.runners.webhook.eventbridge.event_bus.name
  lambda_zip      = var.runners_zip
  handler_metrics = true
  alarms          = { actions = var.alarm_actions }

  instance_events = {
    app_id_parameter         = local.secrets["app-id"].name
    app_key_base64_parameter = local.secrets["app-key-base64"].name
  }

  job_denials = {
    role_names        = flatten([module.runners.runners.role_runner])[*].name
    secret_parameters = [local.secrets["app-key-base64"].name, local.secrets["webhook-secret"].name]
    token_paths       = ["/github-action-runners/${var.prefix}/runners/tokens"]
  }

  ledger = {
    role_names = [module.runners.runners.role_scale_up.name, module.runners.runners.role_scale_down.name]
  }
}
