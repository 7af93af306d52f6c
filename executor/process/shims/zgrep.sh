#!/usr/bin/env bash
# Runs bzgrep or zstdgrep, and exits with 2 if the decompressor failed. By themselves they give
# grep's status alone, and so take a file that is cut short for a whole one.
# shellcheck disable=SC2317 # The real script calls the functions.
shims=@SHIMS@
real=$(PATH=${PATH#*"$shims":} type -P "${0##*/}") || exit 127

decompress() {
	command "$@"
	case $? in
	0 | 141) ;; # grep -l, -m and -q stop reading early.
	*) echo failed >&9 ;;
	esac
}
bzip2() { decompress bzip2 "$@"; }
zstdcat() { decompress zstdcat "$@"; }
grep() { "$shims/grep" "$@"; } # bzgrep sets its own PATH.

# shellcheck source=/dev/null
{ failure=$(source "$real" 9>&1 >&8); } 8>&1
status=$?
[[ -z $failure ]] || exit 2
exit $status
