# shellcheck shell=bash
# The functions that an instrumented script calls. They must work under set -e and set -u.
# Descriptor 59 is the report pipe, which report.go reads.

__sluice_accepted=" $2 " # The statuses other than 0 that count as success.
__sluice_use=unused      # What the caller of the running function does with its status.
__sluice_ignored=        # Set while a function runs under `|| true`.
__sluice_ran=            # Set by __sluice_run.
__sluice_if_set=([1]='') # Expands to nothing at index 1, and is an error at index 0.

# Whether stdout is a pipe with no reader, which select(2) reports as readable.
__sluice_pipe_broken() { [[ -p /dev/fd/1 ]] && builtin read -r -t 0 -u 1; }

# __sluice_check ID USE KIND checks the status of the preceding statement. On a failure it reports that
# and exits. Otherwise it returns the status that the script should see.
__sluice_check() {
	local status=$? ran=$__sluice_ran
	__sluice_ran=
	if ((status == 0)) || [[ $2 == handled || $2 == ignored || $__sluice_ignored || $__sluice_accepted == *" $status "* ]]; then
		return "$status"
	fi
	if [[ $3 == optional || ($status == 1 && ($3 == predicate || ($3 == redirected && $ran))) ]]; then
		# Under set -e a lone test is an assertion, and must still end the script.
		[[ $2 == final || ($2 == unused && $- != *e*) ]]
		return $? # In a trap, a bare return gives the status from before the trap.
	fi
	if __sluice_pipe_broken; then
		return "$status"
	fi
	builtin echo "failed $1 $status" >&59
	builtin exit "$status"
}

# Records that a predicate's redirections succeeded, since a failed one also gives status 1.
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
	if [[ $4 != last ]] && { __sluice_pipe_broken || ((status == 141 && BASH_VERSINFO[0] < 4)); }; then
		builtin echo "broken $1 $status" >&59
		status=0
	elif ((status != 0)); then
		(builtin exit "$status")
		__sluice_check "$@"
		status=$?
	fi
	# Keep stdin open until the previous stage ends or writes again, so that its pipe only counts as broken if
	# it had more to write. The timeout is for a background child of that stage that never closes the pipe.
	if [[ $4 != first ]]; then
		exec >&- 2>&-
		builtin read -r -d '' -n 1 -t 5 _
	fi
	builtin exit "$status"
}

# Records a signal that arrives between the start of a job and __sluice_wait, and leaves $? as it was.
__sluice_defer_kill() {
	builtin local status=$?
	builtin trap '__sluice_killed=1' TERM HUP
	builtin return "$status"
}

__sluice_forward_kill() {
	builtin kill $!
	builtin wait $!
	builtin exit $?
}

# __sluice_wait ID USE KIND [detached] waits for the job that was just put in the background, forwards
# kill to it, and checks its status. "detached" means that the job does not use stdout.
__sluice_wait() {
	[[ -z ${4-} ]] || exec >&-
	builtin trap __sluice_forward_kill TERM HUP
	[[ -z ${__sluice_killed-} ]] || __sluice_forward_kill
	builtin wait $! || __sluice_check "$@"
}

# Reports a variable that is not set, and prints the message that bash then exits with.
__sluice_unset() {
	builtin echo "unset $1" >&59
	builtin echo 'is not set'
}
