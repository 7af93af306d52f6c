#!/bin/sh
# Runs grep or rg with -a. Without it they take a log with one NUL or stray byte for binary, and
# drop its lines.
shims=@SHIMS@
name=${0##*/}
if [ "${0%/*}" = "$shims" ]; then # It was found on PATH: the real one comes later.
	later=${PATH#*"$shims":}:
	while [ -n "$later" ]; do
		program=${later%%:*}/$name later=${later#*:}
		# shellcheck disable=SC3013 # Every sh has -ef.
		if [ -f "$program" ] && [ -x "$program" ] && ! [ "$program" -ef "$0" ]; then
			PATH=${program%/*} exec "$name" -a "$@"
		elif [ "$program" -ef "$0" ] && [ "$program" != "$0" ]; then
			break
		fi
	done
fi
PATH=$shims/covered exec "$name" -a "$@" # This script is mounted over the real one, which is here.
