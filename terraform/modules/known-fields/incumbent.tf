# The fields of terraform-aws-github-runner that have another name here. docs/migration.md says where their values differ too.

locals {
  incumbent_fields = {
    ami                                  = "image_id"
    ami_filter                           = "image_id"
    ami_id_ssm_parameter_name            = "ami_id_parameter"
    ami_kms_key_arn                      = "volume_key_arns"
    awsDynamicLabelsPolicy               = "dynamic_labels"
    bidirectionalLabelMatch              = "label_match"
    block_device_mappings                = "disk_gb"
    delay_backoff                        = "backoff"
    delay_in_seconds                     = "delay_seconds"
    delay_webhook_event                  = "dispatch_delay_seconds"
    enable_ephemeral_runners             = "ephemeral"
    enable_jit_config                    = "jit_config"
    enable_job_queued_check              = "check_every_job"
    enable_on_demand_failover_for_errors = "on_demand_failover_errors"
    enable_organization_runners          = "organization_runners"
    enableDynamicLabels                  = "dynamic_labels"
    exactMatch                           = "label_match"
    instance_allocation_strategy         = "allocation_strategy"
    instance_max_spot_price              = "max_spot_price"
    instance_target_capacity_type        = "capacity_type"
    labelMatchers                        = "label_matchers"
    minimum_running_time_in_minutes      = "minimum_running_time_minutes"
    pool_config                          = "warm_pool.schedules"
    pool_runner_owner                    = "warm_pool.owner"
    runner_additional_security_group_ids = "security_group_ids"
    runner_architecture                  = "architecture"
    runner_boot_time_in_minutes          = "boot_time_minutes"
    runner_extra_labels                  = "labels"
    runner_group_name                    = "runner_group"
    runner_os                            = "os"
    runners_maximum_count                = "maximum_count"
    scale_down_schedule_expression       = "scale_down_interval_minutes"
    schedule_expression                  = "expression"
    schedule_expression_timezone         = "time_zone"
    use_dedicated_host                   = "dedicated_host"
    userdata_post_install                = "post_install"
    userdata_pre_install                 = "pre_install"
    userdata_template                    = "launch_template"

    enable = "enabled"
  }

  incumbent_notes = {
    matcherConfig                       = "Put label_matchers, label_match and priority in the pool itself."
    runner_config                       = "Put its fields in the pool itself, as docs/migration.md describes."
    runner_ec2_tags                     = "Use the module's tags."
    runner_iam_role_managed_policy_arns = "Attach the policies to the role in the output pools.<key>.runner_role_name."
    redrive_build_queue                 = "Every pool has a dead-letter queue."
  }
}
