module "agent" {
  source = "../agent"
  count  = var.config.agent && !local.is_windows ? 1 : 0

  runner_directory = "/opt/actions-runner"
}

locals {
  # A hook may come from a file that was saved on Windows.
  hooks = { for name in ["pre_install", "post_install", "pre_start"] : name => replace(var.config[name], "/^\uFEFF|\r/", "") }

  # User data holds 16 KB, so the scripts' comments, indentation and empty lines stay behind.
  scripts = {
    for name in fileset(path.module, "{linux,windows}/*.{sh,service,ps1}") :
    basename(name) => replace(file("${path.module}/${name}"), "/(?m)^ *#[ !].*\\n|^\\r?\\n|^ +|\\r/", "")
  }

  settings = {
    region             = local.region
    token_path         = var.token_path
    log_group          = aws_cloudwatch_log_group.this.name
    release_parameter  = join("", var.deployment.release_parameter[*].name)
    runner_name_prefix = var.config.runner_name_prefix
    has_standby        = tostring(var.config.has_standby)
  }

  linux_settings = merge(local.settings, {
    aws_domain      = data.aws_partition.current.dns_suffix
    platform        = "linux-${var.config.architecture}"
    package_manager = local.is_ubuntu ? "apt" : "dnf"
    packages        = join(" ", local.linux_packages)
    docker          = tostring(var.config.docker)
    gh_repository   = local.gh_repository
    compose_url     = local.compose.url
    compose_sha256  = local.compose.sha256
    local_disks     = tostring(var.config.local_disks)
  })

  boot_files = merge(
    { for name, text in local.scripts : name => text if endswith(name, ".sh") },
    { for name, text in local.hooks : "${name}.sh" => text },
    { "install_agent.sh" = join("", module.agent[*].install_script) },
  )

  # A baked disk skips the install only if it was baked with the same.
  recipe = substr(sha256(jsonencode([local.linux_settings, local.boot_files, local.proxy])), 0, 16)

  settings_file = join("", [
    for name, value in merge(local.linux_settings, { recipe = local.recipe }) : "${upper(name)}='${replace(value, "'", "'\\''")}'\n"
  ])

  private_files = merge(
    { for name, text in local.boot_files : "/opt/runner-boot/${name}" => text },
    {
      "/opt/runner-boot/settings.sh" = "${local.settings_file}${local.proxy_exports}"
      "/etc/sudoers.d/runner"        = var.config.sudo ? "runner ALL=(ALL) NOPASSWD:ALL\n${local.proxy_sudoers}" : ""
    },
  )

  public_files = merge(
    local.proxy_files,
    {
      "/etc/systemd/system/runner-boot.service" = local.scripts["runner-boot.service"]
      # The runner is started through PAM, which replaces the limits of the service with these.
      "/etc/security/limits.d/runner.conf" = "runner - nofile 65536\n"
    },
    !local.is_ubuntu ? {} : {
      # This is in place before the updaters' first run. It also makes apt-get wait for a lock, as dnf does.
      "/etc/apt/apt.conf.d/99runner" = "APT::Periodic::Enable \"0\";\nDPkg::Lock::Timeout \"600\";\n"
      # After a package upgrade, Ubuntu restarts the services that use it. That would kill the job.
      "/etc/needrestart/conf.d/runner.conf" = "$nrconf{override_rc}{qr(^runner-(boot|agent))} = 0;\n"
    },
  )

  # cloud-init reads YAML, of which JSON is a subset.
  linux_user_data = base64gzip("#cloud-config\n${jsonencode({
    write_files = concat(
      [for name, content in local.private_files : { path = name, content = content, permissions = "0440" }],
      [for name, content in local.public_files : { path = name, content = content }],
    )
    runcmd = [
      ["systemctl", "enable", "runner-boot.service"],
      ["systemctl", "start", "--no-block", "runner-boot.service"],
    ]
  })}")

  windows_settings = merge(local.settings, local.hooks, { proxy = local.proxy, git = local.git_for_windows })

  # The settings travel as base64, so that PowerShell and EC2Launch both take them as text.
  windows_user_data = base64encode(<<-EOT
    <powershell>
    $settings = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('${base64encode(jsonencode(local.windows_settings))}')) | ConvertFrom-Json
    ${local.scripts["boot.ps1"]}
    </powershell>
    <persist>true</persist>
    <detach>true</detach>
  EOT
  )
}
