# Runs on a launched host, in any POSIX sh, which reads it from stdin. It starts the launcher's binary there, and first
# receives a copy on stdin if the host has none. script.go sets these variables, and wraps everything in braces so that
# sh has read all of it before more is sent:
#
#   mark       starts each line that the launcher should heed, among whatever the login printed
#   platforms  the values of `uname -sm` that the binary can run on, each between two bars; built_for names them
#   digest     what the binary prints for `launched --digest` if it is intact; size is its length
#   shared     a path at which the host may see the launcher's own binary; only the user's or root's file is trusted there
#
# shellcheck shell=sh disable=SC2154,SC3067

say() { printf '\n%s %s\n' "$mark" "$*"; }
fail() { say fail "$*"; exit 1; }
is_intact() { [ "$("$1" launched --digest </dev/null)" = "$digest" ]; }
start_if_intact() {
	if [ -f "$1" ] && is_intact "$1" 2>/dev/null; then say start; exec "$1" launched; fi
}
# Other users may create folders in /tmp, and put their own programs there.
is_ours() { [ -d "$1" ] && [ -O "$1" ] && [ ! -h "$1" ]; }

# receive ends when the bytes stop coming, since sshd may take hours to notice a cut network.
receive() {
	exec 3<&0
	head -c "$size" <&3 >"$part" &
	copier=$!
	exec 3<&-
	(
		trap 'kill $! 2>/dev/null; exit' TERM
		while had=$(wc -c <"$part"); do
			sleep 20 &
			wait $!
			if [ "$(wc -c <"$part")" = "$had" ]; then kill "$copier"; exit; fi
		done
	) >/dev/null 2>&1 &
	watcher=$!
	wait "$copier"
	copied=$?
	kill "$watcher" 2>/dev/null
	return "$copied"
}

platform=$(uname -sm)
case $platforms in
"" | *"|$platform|"*) ;;
*) fail "it is $platform, and this binary is for $built_for" ;;
esac

if [ -n "$shared" ] && [ -n "$(find "$shared" -prune -type f \( -user 0 -o -user "$(id -u)" \) 2>/dev/null)" ]; then
	start_if_intact "$shared"
fi
own=sluice-bin-$(id -u)
set -- "${XDG_CACHE_HOME:-${HOME:-/dev/null}/.cache}/sluice/bin" "${TMPDIR:-/tmp}/$own" "/var/tmp/$own" "/dev/shm/$own"
for folder; do
	if is_ours "$folder"; then start_if_intact "$folder/sluice-$digest"; fi
done

trap 'rm -f "$part"' EXIT
trap 'exit 1' HUP INT PIPE TERM
for folder; do
	binary=$folder/sluice-$digest part=$folder/part-$mark
	# On a disk that is mounted noexec, no file passes test -x.
	if (umask 077 && mkdir -p "$folder" && is_ours "$folder" && : >"$part" && chmod 700 "$part" && [ -x "$part" ]) 2>/dev/null; then
		say copy
		receive || fail "the binary could not be copied to $folder"
		is_intact "$part" || fail "the binary that was copied to $folder does not run"
		# Hosts that share a home folder copy at once. The first one wins, because NFS would stop a program whose file
		# is replaced.
		ln "$part" "$binary" 2>/dev/null || is_intact "$binary" 2>/dev/null || mv -f "$part" "$binary" || fail "the binary could not be renamed"
		rm -f "$part"
		say start
		exec "$binary" launched
	fi
	if is_ours "$folder"; then rm -f "$part"; rmdir "$folder" 2>/dev/null; fi
done
fail "none of these folders can hold a program: $*"
