#!/bin/bash
# Calls to AWS with curl, because Ubuntu's image has no AWS CLI. Secrets never reach curl as arguments, which a job
# could read in the process list.

imds=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}

http() { curl --disable --silent --show-error --connect-timeout 5 "$@"; }

metadata() {
  local session options=(--fail --noproxy '*' --max-time 5)
  session=$(http "${options[@]}" --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$imds/latest/api/token") &&
    http "${options[@]}" --header @- "$imds/latest/meta-data/$1" <<<"X-aws-ec2-metadata-token: $session"
}

# Usage: signed_post SERVICE CURL_OPTION...
signed_post() {
  local role credentials
  role=$(metadata iam/security-credentials/) && credentials=$(metadata "iam/security-credentials/$role") || return
  http --fail-with-body --max-time 20 --aws-sigv4 "aws:amz:$REGION:$1" \
    --config <(jq --raw-output '"user = \"\(.AccessKeyId):\(.SecretAccessKey)\"",
      "header = \"X-Amz-Security-Token: \(.Token)\""' <<<"$credentials") \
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

read_parameter() {
  jq --null-input --arg name "$1" '{Name: $name, WithDecryption: true}' |
    call_aws ssm AmazonSSM.GetParameter | jq --raw-output --exit-status .Parameter.Value
}

delete_parameter() {
  jq --null-input --arg name "$1" '{Name: $name}' | call_aws ssm AmazonSSM.DeleteParameter >/dev/null
}

stop_instance() {
  local answer
  answer=$(signed_post ec2 --data "Action=StopInstances&Version=2016-11-15&InstanceId.1=$1") ||
    { echo "StopInstances failed: $answer" >&2 && return 1; }
}
