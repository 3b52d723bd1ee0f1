# What a boot installs. The default list is short, because every cold boot waits for it.

locals {
  is_ubuntu = startswith(var.config.os, "ubuntu")

  linux_packages = concat(
    ["git", "jq", "tar", "unzip", local.is_ubuntu ? "libicu74" : "libicu"],
    !var.config.docker ? [] : local.is_ubuntu ? ["docker.io", "docker-buildx", "docker-compose-v2"] : ["docker"],
    !var.config.build_tools ? [] : ["gcc", local.is_ubuntu ? "g++" : "gcc-c++", "make", "zip", "git-lfs", "gh"],
  )

  # Amazon Linux packages neither gh nor Compose, so they come from their makers.
  gh_repository = var.config.build_tools && !local.is_ubuntu ? "https://cli.github.com/packages/rpm/gh-cli.repo" : ""

  compose = !var.config.docker || local.is_ubuntu ? { url = "", sha256 = "" } : {
    url    = "https://github.com/docker/compose/releases/download/v2.40.3/docker-compose-linux-${local.is_arm ? "aarch64" : "x86_64"}"
    sha256 = local.is_arm ? "d26373b19e89160546d15407516cc59f453030d9bc5b43ba7faf16f7b4980137" : "dba9d98e1ba5bfe11d88c99b9bd32fc4a0624a30fafe68eea34d61a3e42fd372"
  }

  # It has git-lfs and bash as well.
  git_for_windows = !var.config.build_tools ? null : {
    url    = "https://github.com/git-for-windows/git/releases/download/v2.56.1.windows.1/PortableGit-2.56.1-64-bit.7z.exe"
    sha256 = "9dd04a608ceb5f6ab32a73709e0ecb159d211da71b697c45ff81f6dd0c6b49c7"
  }
}
