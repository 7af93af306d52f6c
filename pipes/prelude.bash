# shellcheck shell=bash
# The functions that an instrumented script calls; checks.go says where. They must work under set -e
# and set -u. Descriptor 59 leads to the caller, which reads it in report.go.

__sluice_accepted=" $2 " # The statuses other than 0 that count as success.
__sluice_use=unused      # What the caller of the running function does with its status.
__sluice_ignored=        # Set while a function runs under `|| true`.
__sluice_ran=            # Set by __sluice_run.
__sluice_if_set=([1]='') # Expands to nothing at index 1, and is an error at index 0.

# Whether stdout is a pipe whose reader has gone. select(2) calls such a pipe readable.
__sluice_cut_off() { [[ -p /dev/fd/1 ]] && builtin read -r -t 0 -u 1; }

# __sluice_check ID USE KIND judges the status of the statement just before it. It reports a failure
# and ends the shell; otherwise it returns the status that the script is to see.
__sluice_check() {
	local status=$? ran=$__sluice_ran
	__sluice_ran=
	if ((status == 0)) || [[ $2 == tested || $2 == ignored || $__sluice_ignored || $__sluice_accepted == *" $status "* ]]; then
		return "$status"
	fi
	if [[ $3 == probe || ($status == 1 && ($3 == question || ($3 == redirected && $ran))) ]]; then
		# Under set -e a lone test is an assertion, and must still end the script.
		[[ $2 == dropped || ($2 == unused && $- != *e*) ]]
		return $? # In a trap, a bare return gives the status from before the trap.
	fi
	if __sluice_cut_off; then
		return "$status"
	fi
	builtin echo "failed $1 $status" >&59
	builtin exit "$status"
}

# Runs a command once its redirections have worked. One that fails gives status 1, like an answer.
__sluice_run() { __sluice_ran=1 && "$@"; }

# __sluice_on_exit COMMAND... runs a command when this subshell ends. It leaves $? as it was.
__sluice_on_exit() {
	local status=$? IFS=' '
	builtin trap -- "$*" EXIT
	return "$status"
}

# __sluice_end_stage ID USE KIND PLACE ends a stage of a pipeline. PLACE is first, middle or last.
__sluice_end_stage() {
	local status=$?
	set +e
	# Bash 3, which macOS has, cannot poll.
	if [[ $4 != last ]] && { __sluice_cut_off || ((status == 141 && BASH_VERSINFO[0] < 4)); }; then
		builtin echo "cut $1 $status" >&59
		status=0
	elif ((status != 0)); then
		(builtin exit "$status")
		__sluice_check "$@"
		status=$?
	fi
	# Hold the pipe until the stage before ends or writes more. If it has nothing more to write, it is
	# not cut off, however soon this stage ended. A child that it left behind may hold the pipe for ever.
	if [[ $4 != first ]]; then
		exec >&- 2>&-
		builtin read -r -d '' -n 1 -t 5 _
	fi
	builtin exit "$status"
}

# Notes a kill that comes between the start of a job and __sluice_wait, and leaves $? as it was.
__sluice_hold_kill() {
	builtin local status=$?
	builtin trap '__sluice_killed=1' TERM HUP
	builtin return "$status"
}

__sluice_pass_kill() {
	builtin kill $!
	builtin wait $!
	builtin exit $?
}

# __sluice_wait ID USE KIND [detached] stands in for the job that was just put in the background: it
# passes on kill's signal, and judges the job's status. A detached job does not hold stdout.
__sluice_wait() {
	[[ -z ${4-} ]] || exec >&-
	builtin trap __sluice_pass_kill TERM HUP
	[[ -z ${__sluice_killed-} ]] || __sluice_pass_kill
	builtin wait $! || __sluice_check "$@"
}

# Reports a variable that is not set, and prints the message with which bash then ends.
__sluice_unset() {
	builtin echo "unset $1" >&59
	builtin echo 'is not set'
}
