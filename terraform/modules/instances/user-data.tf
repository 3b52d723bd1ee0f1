module "agent" {
  source = "../agent"
  count  = var.config.agent && !local.is_windows ? 1 : 0

  runner_directory = "/opt/actions-runner"
}

locals {
  # A hook may come from a file that was saved on Windows.
  hooks = { for name in ["pre_install", "post_install"] : name => replace(var.config[name], "/^\uFEFF|\r/", "") }

  # User data holds 16 KB, so the scripts' comments stay behind.
  scripts = {
    for name in ["linux/aws.sh", "linux/boot.sh", "linux/ship-logs.sh", "linux/runner-boot.service", "windows/boot.ps1"] :
    basename(name) => replace(file("${path.module}/${name}"), "/(?m)^ *# .*\\n|\\r/", "")
  }

  settings = {
    region             = local.region
    token_path         = var.token_path
    log_group          = aws_cloudwatch_log_group.this.name
    release_parameter  = join("", var.deployment.release_parameter[*].name)
    runner_name_prefix = var.config.runner_name_prefix
    has_standby        = tostring(var.config.has_standby)
  }

  is_ubuntu = startswith(var.config.os, "ubuntu")

  linux_packages = concat(
    ["git", "jq", "tar", "unzip", local.is_ubuntu ? "libicu74" : "libicu"],
    !var.config.docker ? [] : local.is_ubuntu ? ["docker.io", "docker-buildx", "docker-compose-v2"] : ["docker"],
  )

  linux_settings = merge(local.settings, {
    aws_domain      = data.aws_partition.current.dns_suffix
    platform        = "linux-${var.config.architecture}"
    package_manager = local.is_ubuntu ? "apt" : "dnf"
    packages        = join(" ", local.linux_packages)
    docker          = tostring(var.config.docker)
  })

  linux_files = {
    "/opt/runner-boot/settings.sh" = join("", [
      for name, value in local.linux_settings : "${upper(name)}='${replace(value, "'", "'\\''")}'\n"
    ])
    "/opt/runner-boot/aws.sh"                 = local.scripts["aws.sh"]
    "/opt/runner-boot/boot.sh"                = local.scripts["boot.sh"]
    "/opt/runner-boot/ship-logs.sh"           = local.scripts["ship-logs.sh"]
    "/opt/runner-boot/pre_install.sh"         = local.hooks.pre_install
    "/opt/runner-boot/post_install.sh"        = local.hooks.post_install
    "/opt/runner-boot/install_agent.sh"       = join("", module.agent[*].install_script)
    "/etc/systemd/system/runner-boot.service" = local.scripts["runner-boot.service"]
    "/etc/sudoers.d/runner"                   = var.config.sudo ? "runner ALL=(ALL) NOPASSWD:ALL\n" : ""

    # After a package upgrade, Ubuntu restarts the services that use it. That would kill the job.
    "/etc/needrestart/conf.d/runner.conf" = local.is_ubuntu ? "$nrconf{override_rc}{qr(^runner-(boot|agent))} = 0;\n" : ""
  }

  # cloud-init reads YAML, of which JSON is a subset.
  linux_user_data = base64gzip("#cloud-config\n${jsonencode({
    write_files = [for name, content in local.linux_files : { path = name, content = content, permissions = "0440" }]
    runcmd = [
      ["systemctl", "enable", "runner-boot.service"],
      ["systemctl", "start", "--no-block", "runner-boot.service"],
    ]
  })}")

  # The settings travel as base64, so that PowerShell and EC2Launch both take them as text.
  windows_user_data = base64encode(<<-EOT
    <powershell>
    $settings = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('${base64encode(jsonencode(merge(local.settings, local.hooks)))}')) | ConvertFrom-Json
    ${local.scripts["boot.ps1"]}
    </powershell>
    <persist>true</persist>
    <detach>true</detach>
  EOT
  )
}
