# What scale-up and the warm pool share: both launch instances and store their tokens. A bake needs only the parts
# that are named `machine`.

locals {
  # A new release replaces the standbys, and ends a breaker's pause. A launch template of the user's own installs a release
  # of its choice.
  release_parameter  = var.config.os == null ? null : one(var.instances.release_parameter[*].name)
  machine_parameters = concat(local.release_parameter[*], local.image_parameter[*], local.image_alias_parameters)
  launch_parameters  = concat(var.github.parameters, local.machine_parameters)

  scale_set = one([
    for set in var.config.scale_set[*] :
    merge(set, { runnerGroup = coalesce(var.config.runner_group, "Default"), disableAutoUpdate = var.config.disable_runner_autoupdate })
  ])

  # The warm pool needs only its own pool's entry, to know in which set to register.
  own_route = one([
    for set in local.scale_set[*] :
    jsonencode([{ key = var.environment, environment = var.environment, queueUrl = aws_sqs_queue.builds.url, scaleSet = set }])
  ])

  machine_environment = {
    RUNNER_BOOT_TIME_IN_MINUTES   = var.config.boot_time_minutes
    PARAMETER_RUNNER_RELEASE_NAME = local.release_parameter
    LAUNCH_TEMPLATE_NAME          = local.launch_template.name
    SUBNET_IDS                    = join(",", distinct(var.config.subnet_ids))
    INSTANCE_TYPES                = join(",", distinct(var.config.instance_types))
    INSTANCE_TYPE_PRIORITIES      = jsonencode(var.config.instance_type_priorities)
    INSTANCE_ALLOCATION_STRATEGY  = coalesce(var.config.allocation_strategy, local.is_spot ? "price-capacity-optimized" : "lowest-price")
    AMI_ID_SSM_PARAMETER_NAME     = local.image_parameter
    USE_DEDICATED_HOST            = var.config.dedicated_host
    BAKE_RECIPE                   = local.bake_recipe
  }

  launch_environment = merge(local.github_environment, local.machine_environment, {
    RUNNER_POOLS                         = local.own_route
    RUNNER_ENTERPRISE                    = var.config.enterprise
    RUNNER_LABELS                        = join(",", var.config.labels)
    RUNNER_GROUP_NAME                    = var.config.runner_group
    RUNNER_NAME_PREFIX                   = var.config.runner_name_prefix
    RUNNERS_MAXIMUM_COUNT                = var.config.maximum_count
    ENABLE_EPHEMERAL_RUNNERS             = var.config.ephemeral
    ENABLE_JIT_CONFIG                    = var.config.ephemeral && var.config.jit_config
    DISABLE_RUNNER_AUTOUPDATE            = var.config.disable_runner_autoupdate
    INSTANCE_TARGET_CAPACITY_TYPE        = var.config.capacity_type
    INSTANCE_MAX_SPOT_PRICE              = var.config.max_spot_price
    ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS = jsonencode(var.config.on_demand_failover_errors)
    SPOT_RECLAIMS_BEFORE_ON_DEMAND       = var.config.reclaims_before_on_demand
    ENABLE_STANDBY                       = var.config.has_standby ? true : null
    SSM_TOKEN_PATH                       = local.token_path
    SSM_WRITES_PER_SECOND                = var.ssm_writes_per_second
    SSM_PARAMETER_STORE_TAGS             = jsonencode([{ Key = "ghr:environment", Value = var.environment }])
  })

  is_spot        = var.config.capacity_type == "spot"
  launch_actions = ["ec2:CreateFleet", "ec2:RunInstances"]

  # Images, snapshots and subnets can be shared from another account.
  any_owner_ec2_arn = "arn:${local.partition}:ec2:${local.region}:*"

  machine_rights = {
    ReadLaunchTemplate = { actions = ["ec2:DescribeLaunchTemplateVersions"], resources = ["*"] }
    UseLaunchResources = {
      actions = local.launch_actions
      resources = concat(
        [local.launch_template.arn],
        # A dynamic label may name another subnet.
        formatlist("${local.any_owner_ec2_arn}:subnet/%s", var.config.dynamic_labels == null ? var.config.subnet_ids : ["*"]),
        formatlist("${local.any_owner_ec2_arn}:%s/*", [
          "capacity-reservation", "image", "key-pair", "network-interface", "placement-group",
          "security-group", "snapshot", "spot-instances-request", "volume",
        ]),
        var.config.dedicated_host ? [
          "arn:${local.partition}:resource-groups:${local.region}:*:group/*",
          "arn:${local.partition}:license-manager:${local.region}:*:license-configuration:*",
        ] : [],
      )
    }
    TagAtLaunch = {
      actions    = ["ec2:CreateTags"]
      resources  = ["${local.ec2_arn}:*/*"]
      conditions = { StringEquals = { "ec2:CreateAction" = ["CreateFleet", "RunInstances"] } }
    }
    PassRunnerRole = {
      actions    = ["iam:PassRole"]
      resources  = [local.runner_role_arn]
      conditions = { StringLike = { "iam:PassedToService" = ["ec2.amazonaws.com*"] } }
    }
    UseVolumeKeys = {
      actions    = ["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"]
      resources  = var.config.volume_key_arns
      conditions = { StringLike = { "kms:ViaService" = ["ec2.${local.region}.*"] } }
    }
  }

  launch_rights = merge(local.fleet_rights, local.machine_rights, {
    LaunchIntoThisPool = {
      actions    = local.launch_actions
      resources  = ["${local.ec2_arn}:instance/*", "${local.ec2_arn}:fleet/*"]
      conditions = { StringEquals = { "aws:RequestTag/ghr:environment" = [var.environment] } }
    }
    # EC2 creates this role on an account's first spot launch, with the caller's rights.
    CreateSpotRole = {
      actions    = ["iam:CreateServiceLinkedRole"]
      resources  = local.is_spot ? ["arn:${local.partition}:iam::${local.account_id}:role/aws-service-role/spot.amazonaws.com/*"] : []
      conditions = { StringEquals = { "iam:AWSServiceName" = ["spot.amazonaws.com"] } }
    }
    StoreTokens = {
      actions   = ["ssm:PutParameter", "ssm:AddTagsToResource"]
      resources = ["${local.token_path_arn}/*"]
    }
  })
}
