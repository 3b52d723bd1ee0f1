# What sends a pool's traffic through its proxy. Each value is empty if it has none.

locals {
  proxy = one([
    for proxy in var.config.proxy[*] : {
      url = proxy.url
      # The metadata service answers only the instance itself.
      no_proxy = join(",", concat(["localhost", "127.0.0.1", "169.254.169.254"], proxy.no_proxy))
    }
  ])

  # Programs disagree about the case of these names.
  proxy_variables = merge(flatten([
    for proxy in local.proxy[*] : [
      for name, value in { http_proxy = proxy.url, https_proxy = proxy.url, no_proxy = proxy.no_proxy } :
      { (name) = value, (upper(name)) = value }
    ]
  ])...)

  # The boot, the runner and its jobs get the variables from settings.sh.
  proxied_services = ["runner-agent", "docker", local.is_ubuntu ? "snap.amazon-ssm-agent.amazon-ssm-agent" : "amazon-ssm-agent"]

  proxy_files = merge([
    for proxy in local.proxy[*] : merge(
      {
        for service in local.proxied_services :
        "/etc/systemd/system/${service}.service.d/proxy.conf" => "[Service]\nEnvironmentFile=/etc/runner-proxy.env\n"
      },
      {
        "/etc/runner-proxy.env" = join("", [for name, value in local.proxy_variables : "${name}=${value}\n"])
        # Docker's client passes this on to builds and containers.
        "/etc/skel/.docker/config.json" = jsonencode({ proxies = { default = { httpProxy = proxy.url, httpsProxy = proxy.url, noProxy = proxy.no_proxy } } })
      },
    )
  ]...)

  proxy_exports = join("", [for name, value in local.proxy_variables : "export ${name}=${value}\n"])
  proxy_sudoers = local.proxy == null ? "" : "Defaults env_keep += \"${join(" ", keys(local.proxy_variables))}\"\n"
}
