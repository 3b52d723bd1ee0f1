#!/bin/bash
# Calls to AWS with curl, because Ubuntu's image has no AWS CLI. Secrets never reach curl as arguments, which a job
# could read in the process list.

imds=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}

http() { curl --disable --silent --show-error --connect-timeout 5 "$@"; }

ask_metadata() { http --fail --noproxy '*' --max-time 5 "$@"; }

# A script that calls this itself, outside a subshell, saves its later calls the time to open their own.
session='' session_until=0
open_session() {
  ((SECONDS < session_until)) && return
  session=$(ask_metadata --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 3600' "$imds/latest/api/token") &&
    session_until=$((SECONDS + 3000))
}

metadata() { open_session && ask_metadata --header @- "$imds/latest/meta-data/$1" <<<"X-aws-ec2-metadata-token: $session"; }

credential() { [[ $credentials =~ \"$1\"\ *:\ *\"([^\"]+) ]] && echo "${BASH_REMATCH[1]}"; }

# Usage: signed_post SERVICE CURL_OPTION...
signed_post() {
  local role credentials
  open_session && role=$(metadata iam/security-credentials/) && credentials=$(metadata "iam/security-credentials/$role") || return
  http --fail-with-body --max-time 20 --aws-sigv4 "aws:amz:$REGION:$1" \
    --config <(printf 'user = "%s:%s"\nheader = "X-Amz-Security-Token: %s"\n' \
      "$(credential AccessKeyId)" "$(credential SecretAccessKey)" "$(credential Token)") \
    "${@:2}" "${AWS_ENDPOINT_URL:-https://$1.$REGION.$AWS_DOMAIN}/"
}

# Usage: call_aws SERVICE TARGET <request.json. It prints the answer, or AWS's error on standard error.
call_aws() {
  local answer
  if answer=$(signed_post "$1" --header 'Content-Type: application/x-amz-json-1.1' --header "X-Amz-Target: $2" --data-binary @-); then
    printf '%s' "$answer"
  else
    # Only an error's own fields are shown, since an answer that was cut short may hold a token.
    echo "$2 failed: $(jq --raw-output '[.__type, .message, .Message] | map(values) | join(": ")' <<<"$answer" 2>/dev/null)" >&2
    return 1
  fi
}

# Usage: read_parameter NAME [JQ_FILTER]. No name that SSM allows needs escaping.
read_parameter() {
  local answer
  answer=$(call_aws ssm AmazonSSM.GetParameter <<<"{\"Name\":\"$1\",\"WithDecryption\":true}") &&
    jq --raw-output --exit-status ".Parameter.Value | ${2:-.}" <<<"$answer"
}

delete_parameter() { call_aws ssm AmazonSSM.DeleteParameter <<<"{\"Name\":\"$1\"}" >/dev/null; }

# Usage: call_ec2 ACTION CURL_OPTION...
call_ec2() {
  local answer
  answer=$(signed_post ec2 --data "Action=$1&Version=2016-11-15" "${@:2}") || { echo "$1 failed: $answer" >&2 && return 1; }
}

stop_instance() { call_ec2 StopInstances --data "InstanceId.1=$1"; }

# Usage: tag_instance ID KEY VALUE
tag_instance() { call_ec2 CreateTags --data "ResourceId.1=$1&Tag.1.Key=$2" --data-urlencode "Tag.1.Value=$3"; }
