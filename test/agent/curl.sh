#!/bin/bash
# Stands in for curl, and reaches no network. $HOME/metadata holds what the metadata service would answer.
input=
[[ $* == *' @- '* || $* == *'--config -'* ]] && input=$(cat)
echo "$*" >>"$HOME/curl.calls"
url=${!#}

field() { sed -n "s/^data-urlencode = \"$1=\(.*\)\"$/\1/p" <<<"$input"; }

case $url in
  */api/token) echo session-secret ;;
  */tags/instance) [[ -d $HOME/metadata/tags/instance ]] ;;
  */security-credentials/) echo runner ;;
  */meta-data/*)
    # A test runs its own commands here, at the moment when the agent confirms a request with the listener frozen.
    if [[ $url == */ghr:retire && -e $HOME/while-frozen ]] && grep -qs 'State:.T' "/proc/$(<"$HOME/listener.pid")/status"; then
      bash "$HOME/while-frozen"
    fi
    cat "$HOME/metadata/${url#*/meta-data/}" 2>/dev/null
    ;;
  *)
    field Action >>"$HOME/ec2.calls"
    [[ ! -e $HOME/deny-$(field Action) ]] || exit 22
    if [[ $(field Action) == CreateTags ]]; then
      printf %s "$(field Tag.1.Value)" >"$HOME/metadata/tags/instance/$(field Tag.1.Key)"
    else
      echo "<value>$(<"$HOME/shutdown-behavior")</value>"
    fi
    ;;
esac
