#!/bin/bash
# Says how the boot ended, sends the last logs and shuts down. systemd runs this once boot.sh and all that it started
# have ended, even if they were killed. The launch template makes a shutdown terminate the instance.
# shellcheck source=/dev/null
source "${0%/*}/common.sh"

# A shutdown would turn a reboot, or the stop of a standby or a bake, into a termination.
is_going_down=''
[[ ! -e $THIS_BOOT/stopping && $(systemctl is-system-running) != stopping ]] || is_going_down=true

listener=$RUNNER_HOME/bin/Runner.Listener
if [[ -f $listener && ! -x $listener ]]; then
  say 'Retired: the agent has ended the idle runner, as scale-down asked'
elif [[ -n $is_going_down ]]; then
  say 'Ended, because the instance is stopping or shutting down'
else
  say "Ended with status ${EXIT_STATUS:-unknown}"
fi >>"$THIS_BOOT/boot.log"

# The console still shows why if CloudWatch cannot be reached.
tail --lines 40 "$THIS_BOOT/boot.log" | sed "$HIDE_PASSWORDS"
timeout --signal KILL 60 bash "$HERE/ship-logs.sh" once
[[ -n $is_going_down ]] || shutdown -h now
