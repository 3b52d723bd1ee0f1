# Installs the runner, collects its token, runs it, and shuts down. EC2Launch runs this on every boot, in Windows
# PowerShell 5.1, after a line that sets $settings. A standby stops after the install, and does the rest when
# scale-up starts it.
$ErrorActionPreference = 'Stop'
# Drawing a progress bar makes a download many times slower.
$ProgressPreference = 'SilentlyContinue'

$runnerDirectory = if ($env:RUNNER_HOME) { $env:RUNNER_HOME } else { 'C:\actions-runner' }
$bootDirectory = Join-Path $env:ProgramData 'runner-boot'
$aws = @{ Region = $settings.region }
$linesSent = @{}

function Write-Step($message) {
  Add-Content -LiteralPath (Join-Path $bootDirectory 'boot.log') -Encoding UTF8 -Value "$(Get-Date -Format o) $message"
}

function Invoke-WithRetry($tries, $pauseSeconds, $action) {
  for ($try = 1; $try -lt $tries; $try++) {
    try { return & $action } catch { Write-Step $_ }
    Send-Logs
    Start-Sleep -Seconds $pauseSeconds
  }
  & $action
}

# Programs read the variables, and this script's own requests take .NET's default.
function Use-Proxy {
  $env:http_proxy = $env:https_proxy = $settings.proxy.url
  $env:no_proxy = $settings.proxy.no_proxy
  $uri = [Uri]$env:http_proxy
  $direct = $env:no_proxy -split ',' | ForEach-Object { "[/.]$([regex]::Escape($_.TrimStart('.')))(:\d+)?$" }
  $proxy = [Net.WebProxy]::new("http://$($uri.Authority)", $false, [string[]]$direct)
  $user, $password = $uri.UserInfo -split ':' | ForEach-Object { [Uri]::UnescapeDataString($_) }
  if ($user) { $proxy.Credentials = [Net.NetworkCredential]::new($user, $password) }
  [Net.WebRequest]::DefaultWebProxy = $proxy

  # Session Manager's agent reads its variables from the registry.
  $service = 'HKLM:\SYSTEM\CurrentControlSet\Services\AmazonSSMAgent'
  if (-not (Test-Path $service)) { return }
  Set-ItemProperty $service Environment -Type MultiString -Value @('http_proxy', 'https_proxy', 'no_proxy' | ForEach-Object { "$_=$((Get-Item env:$_).Value)" })
  Restart-Service AmazonSSMAgent -ErrorAction Continue
}

# --- Logs

function Send-Log($file) {
  # A program that cannot reach a proxy may print the URL, with its password. The last piece is a line that has not ended yet.
  $lines = @("$(Get-Content -LiteralPath $file.FullName -Raw -Encoding UTF8)" -replace '://[^/@\s]*@', '://***@' -split '\r?\n' | Select-Object -SkipLast 1)
  if ($lines.Count -le [int]$linesSent[$file.Name]) { return }
  $stream = @{ LogGroupName = $settings.log_group; LogStreamName = "$instanceId/$($file.Name)" }
  if (-not $linesSent.ContainsKey($file.Name)) {
    try { New-CWLLogStream @aws @stream | Out-Null } catch { if ("$_" -notmatch 'already exists') { throw } }
    $linesSent[$file.Name] = 0
  }

  # A batch may hold 1 MB, and no empty message.
  while ($linesSent[$file.Name] -lt $lines.Count) {
    $batch = @($lines | Select-Object -Skip $linesSent[$file.Name] -First 200 | ForEach-Object {
        @{ Timestamp = [DateTime]::UtcNow; Message = $_.Substring(0, [Math]::Min($_.Length, 1200)).PadRight(1) }
      })
    Write-CWLLogEvent @aws @stream -LogEvent $batch | Out-Null
    $linesSent[$file.Name] += $batch.Count
  }
}

function Send-Logs {
  if (-not $instanceId) { return }
  $patterns = (Join-Path $bootDirectory '*.log'), (Join-Path $runnerDirectory '_diag/Runner_*.log')
  foreach ($file in Get-Item -Path $patterns -ErrorAction SilentlyContinue) {
    try { Send-Log $file } catch { Write-Warning "Could not send $($file.Name): $_" }
  }
}

# Runs a program to its end, with its output in logs of its own that are sent every 15 seconds.
function Invoke-Program($name, $path, $arguments) {
  Write-Step "Running $name"
  $log = Join-Path $bootDirectory $name
  $options = @{ RedirectStandardOutput = "$log.log"; RedirectStandardError = "$log-errors.log" }
  if ($arguments) { $options.ArgumentList = $arguments }
  if (Test-Path $runnerDirectory) { $options.WorkingDirectory = $runnerDirectory }
  $process = Start-Process -FilePath $path -NoNewWindow -PassThru @options
  # Windows PowerShell loses the exit code unless the handle is read while the process runs.
  $null = $process.Handle
  do { Send-Logs } until ($process.WaitForExit(15000))
  $process.WaitForExit()
  if ($process.ExitCode -ne 0) { throw "$name ended with status $($process.ExitCode)" }
}

# --- Installing

function Invoke-Hook($name) {
  if (-not $settings.$name) { return }
  $file = Join-Path $bootDirectory "$name.ps1"
  Set-Content -LiteralPath $file -Encoding UTF8 -Value '$ErrorActionPreference = "Stop"', $settings.$name, 'exit $LASTEXITCODE'
  $env:RUNNER_HOME = $runnerDirectory
  Invoke-Program $name (Get-Process -Id $PID).Path "-NoProfile -NonInteractive -ExecutionPolicy Bypass -File `"$file`""
  # What the hook installed must be on the runner's path.
  $env:Path = ('Machine', 'User' | ForEach-Object { [Environment]::GetEnvironmentVariable('Path', $_) }) -join ';'
}

function Read-Parameter($name) { (Get-SSMParameter @aws -Name $name -WithDecryption $true).Value }

function Save-Download($source, $file) {
  Invoke-WithRetry 4 5 {
    Invoke-WebRequest -UseBasicParsing -TimeoutSec 180 -Uri $source.url -OutFile $file
    if ((Get-FileHash -Algorithm SHA256 $file).Hash -ne $source.sha256) { throw "The checksum is not $($source.sha256)" }
  }
}

function Install-Git {
  if (-not $settings.git -or (Get-Command git -ErrorAction Ignore)) { return }
  $installer = Join-Path $bootDirectory 'git-installer.exe'
  $directory = Join-Path $env:ProgramFiles 'Git'
  Save-Download $settings.git $installer
  Invoke-Program 'git' $installer "-y -o`"$directory`""
  # bin has bash as well as git.
  $env:Path += ";$directory\bin"
  [Environment]::SetEnvironmentVariable('Path', "$([Environment]::GetEnvironmentVariable('Path', 'Machine'));$directory\bin", 'Machine')
}

# A runner that came with the image is replaced when it is not the current release, since GitHub refuses old ones.
function Install-Runner {
  $listener = Join-Path $runnerDirectory 'bin/Runner.Listener.exe'
  $baked = if (Test-Path $listener) { & $listener --version }
  $zip = Join-Path $bootDirectory 'runner.zip'
  try {
    if (-not $settings.release_parameter) { throw 'No release of the runner is known' }
    # Just after the first apply, the release may not have been stored yet.
    $release = Invoke-WithRetry $(if ($baked) { 3 } else { 80 }) 3 {
      $stored = Read-Parameter $settings.release_parameter | ConvertFrom-Json
      if (-not $stored.archives.'win-x64') { throw 'No release of the runner is known' }
      $stored
    }
    if ($release.version -eq $baked) { return Write-Step "The image has runner $baked" }

    Write-Step "Downloading runner $($release.version)"
    Save-Download $release.archives.'win-x64' $zip
  } catch {
    if (-not $baked) { throw }
    return Write-Step "$_. The image has $baked"
  }
  if ($baked) {
    'bin', 'externals' | ForEach-Object { Join-Path $runnerDirectory $_ } | Where-Object { Test-Path $_ } | Remove-Item -Recurse -Force
    Expand-Archive -LiteralPath $zip -DestinationPath $runnerDirectory -Force
  } else {
    # This is much faster, but cannot overwrite. It makes the folder if that is missing.
    Add-Type -AssemblyName System.IO.Compression.FileSystem
    [IO.Compression.ZipFile]::ExtractToDirectory($zip, $runnerDirectory)
  }
  Remove-Item $zip
}

# --- Standing by

# A standby stops only once, because the tag of the claim may not show yet on the boot after it.
function Test-DueToStop {
  if ($settings.has_standby -ne 'true' -or (Test-Path $stopped)) { return $false }
  # A failure here must not keep an ordinary instance from its token.
  try { $keys = -split "$(Get-EC2InstanceMetadata -Path '/tags/instance')" } catch { return $false }
  $keys -contains 'ghr:standby' -and $keys -notcontains 'ghr:standby_claimed_at'
}

function Stop-Standby {
  Write-Step 'Stopping as a standby'
  New-Item $stopped | Out-Null
  Send-Logs
  Invoke-WithRetry 10 6 { Stop-EC2Instance @aws -InstanceId $instanceId | Out-Null }
}

# --- Running

# The arguments hold labels from workflows, so they are never evaluated. Values go to the runner in its environment,
# because cmd.exe would read & and % in a command line.
function Register-Runner($arguments) {
  $quote = "['\u2018-\u201B]"
  $values = @{ name = $settings.runner_name_prefix + $instanceId }
  $flags = @('--unattended')
  $option = "--(?<name>[a-z]+)(?: +(?:'(?<quoted>(?:$quote{2}|(?!$quote).)*)'|(?!--)(?<plain>\S+)))?"
  foreach ($match in [regex]::Matches($arguments, $option)) {
    $name, $quoted, $plain = 'name', 'quoted', 'plain' | ForEach-Object { $match.Groups[$_] }
    if ($quoted.Success) { $values[$name.Value] = $quoted.Value -replace "$quote($quote)", '$1' }
    elseif ($plain.Success) { $values[$name.Value] = $plain.Value }
    else { $flags += $match.Value }
  }

  foreach ($key in $values.Keys) { Set-Item "env:ACTIONS_RUNNER_INPUT_$($key.ToUpperInvariant())" $values[$key] }
  Invoke-Program 'config' (Join-Path $runnerDirectory 'config.cmd') $flags
  Remove-Item env:ACTIONS_RUNNER_INPUT_*
  if ($flags -notcontains '--ephemeral') { New-Item $registered | Out-Null }
}

function Test-Unreadable($name) {
  try { Read-Parameter $name | Out-Null } catch {
    for ($cause = $_.Exception; $cause; $cause = $cause.InnerException) {
      if ($cause.ErrorCode -match 'AccessDenied|ParameterNotFound') { return $true }
    }
  }
  $false
}

# A delete whose answer was lost cannot be repeated, so what counts is that the token can no longer be read.
# The role's grant depends on the token's tag, which makes a missing token answer AccessDenied.
function Remove-Token($name) {
  try { Remove-SSMParameter @aws -Name $name -Force | Out-Null } catch { if (-not (Test-Unreadable $name)) { throw } }
}

# Returns nothing on a standby that is due to stop. The tags are read before every try, because EC2 can be slow to show them.
function Receive-Token {
  $parameter = "$($settings.token_path)/$instanceId"
  Write-Step "Waiting for $parameter"
  $token = Invoke-WithRetry 90 2 { if (-not (Test-DueToStop)) { Read-Parameter $parameter } }
  # A job has this instance's role, so the token must be gone before one starts.
  if ($token) { Invoke-WithRetry 20 3 { Remove-Token $parameter } }
  $token
}

try {
  New-Item -ItemType Directory -Force $bootDirectory | Out-Null
  if ($settings.proxy) { Use-Proxy }
  $instanceId = Invoke-WithRetry 10 2 {
    $id = Get-EC2InstanceMetadata -Category InstanceId
    if (-not $id) { throw 'The instance metadata has no id' }
    $id
  }

  # The markers let a persistent runner carry on after a reboot. They name the instance, in case its disk becomes an image.
  $installed = Join-Path $bootDirectory "installed-$instanceId"
  $registered = Join-Path $bootDirectory "registered-$instanceId"
  $stopped = Join-Path $bootDirectory "stopped-$instanceId"
  if (-not (Test-Path $installed)) {
    # A hook that names RUNNER_HOME expects that folder to be there. One for terraform-aws-github-runner may make it itself.
    if ($settings.pre_install -match 'RUNNER_HOME') { New-Item -ItemType Directory -Force $runnerDirectory | Out-Null }
    Invoke-Hook 'pre_install'
    Install-Git
    Install-Runner
    Invoke-Hook 'post_install'
    New-Item $installed | Out-Null
  }
  if (-not (Test-Path $registered)) {
    $token = Receive-Token
    if (-not $token) {
      Stop-Standby
      $isStopping = $true
      return
    }
  }
  Invoke-Hook 'pre_start'
  # The token is either a JIT configuration or the arguments of config.cmd.
  if ($token -like '--*') { Register-Runner $token } else { $env:ACTIONS_RUNNER_INPUT_JITCONFIG = $token }
  Invoke-Program 'runner' (Join-Path $runnerDirectory 'run.cmd')
  Write-Step 'The runner has ended'
} catch {
  Write-Step "Failed: $_"
} finally {
  # However the boot or the runner ends, the instance must not stay on. The launch template makes a shutdown terminate it,
  # so a standby leaves its stop to EC2.
  try { Send-Logs } finally { if (-not $isStopping) { Stop-Computer -Force } }
}
