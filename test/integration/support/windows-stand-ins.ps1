# Stand-ins for the cmdlets that only a Windows instance has. Those of AWS pass their calls to the test's server.

class AmazonServiceException : Exception { [string]$ErrorCode }

function Invoke-FakeAws($action, $request) {
  $body = [Text.Encoding]::UTF8.GetBytes((ConvertTo-Json -Depth 4 $request))
  $answer = Invoke-WebRequest -NoProxy -SkipHttpErrorCheck -Method Post -Uri $env:AWS_ENDPOINT_URL -Headers @{ 'X-Amz-Target' = "Fake.$action" } -Body $body
  $text = [Text.Encoding]::UTF8.GetString($answer.RawContentStream.ToArray())
  if ($answer.StatusCode -ne 200) {
    # AWS's cmdlets wrap the SDK's exception, which has the error's code.
    $code = [regex]::Match($text, '"__type":"(\w+)"').Groups[1].Value
    throw [InvalidOperationException]::new($text, [AmazonServiceException]@{ ErrorCode = $code })
  }
  ConvertFrom-Json $text
}

function Get-SSMParameter([Parameter(Mandatory)]$Region, $Name, [bool]$WithDecryption) {
  (Invoke-FakeAws GetParameter @{ Name = $Name; WithDecryption = $WithDecryption }).Parameter
}

function Remove-SSMParameter([Parameter(Mandatory)]$Region, $Name, [switch]$Force) {
  Invoke-FakeAws DeleteParameter @{ Name = $Name }
}

function New-CWLLogStream([Parameter(Mandatory)]$Region, $LogGroupName, $LogStreamName) {
  Invoke-FakeAws CreateLogStream @{ logGroupName = $LogGroupName; logStreamName = $LogStreamName }
}

function Write-CWLLogEvent([Parameter(Mandatory)]$Region, $LogGroupName, $LogStreamName, $LogEvent) {
  $events = @($LogEvent | ForEach-Object { @{ message = $_.Message } })
  Invoke-FakeAws PutLogEvents @{ logGroupName = $LogGroupName; logStreamName = $LogStreamName; logEvents = $events }
}

function Stop-EC2Instance([Parameter(Mandatory)]$Region, $InstanceId) {
  Invoke-RestMethod -NoProxy -Method Post $env:AWS_ENDPOINT_URL -Body @{ Action = 'StopInstances'; 'InstanceId.1' = $InstanceId }
}

function Get-EC2InstanceMetadata([ValidateSet('InstanceId')]$Category, $Path = '/instance-id') {
  $server = $env:AWS_EC2_METADATA_SERVICE_ENDPOINT
  $session = Invoke-RestMethod -NoProxy -Method Put "$server/latest/api/token"
  Invoke-RestMethod -NoProxy "$server/latest/meta-data$Path" -Headers @{ 'X-aws-ec2-metadata-token' = $session }
}

# On Linux, a download cannot be run until it is made executable.
function Get-FileHash($Algorithm, [Parameter(Position = 0)]$Path) {
  chmod +x $Path
  Microsoft.PowerShell.Utility\Get-FileHash -Algorithm $Algorithm $Path
}

function Start-Sleep { Add-Content "$env:SANDBOX/calls" 'sleep' }

function Stop-Computer { Add-Content "$env:SANDBOX/calls" 'shutdown -h now' }

