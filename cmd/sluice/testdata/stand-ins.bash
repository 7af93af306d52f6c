# What stands in for the servers and hosts that the manual's commands speak of.

# A loopback address of its own keeps these ports apart from those of other tests.
host=127.$((1 + RANDOM % 254)).$((RANDOM % 256)).$((1 + RANDOM % 254))
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
token=a-token-long-enough-to-need-no-stretching

# serve COMMAND starts a server or a watch, and returns once it is at work. Its stderr is in $log.
serve() {
	local ready='in charge of|standing by|ready for work|Server is ready|job \S+ (succeeded|skipped)'
	[[ $2 != ui ]] || ready='sign in'
	[[ $* != *--workspace* ]] || ready='give the token|to run jobs'
	log=$(mktemp -p .)
	"$@" 2>"$log" &
	until grep -qE "$ready" "$log"; do
		kill -0 $! || { cat "$log" && return 1; }
		sleep 0.02
	done
}

# await_run stands in for a reader's pause. It returns once the watch has finished one more run.
await_run() {
	runs=$((runs + 1))
	until (($(grep -c succeeded "$log") >= runs)); do
		kill -0 $! || return
		sleep 0.02
	done
}

start_cluster() {
	cluster=nats://$host:24222
	export SLUICE_TOKEN=$token
	serve sluice coordinator --data head --listen "$host:24222"
	serve sluice executor --cluster "$cluster" --name node-b
}

start_nats() {
	export nats=nats://$host:25222 SLUICE_TOKEN=$token
	serve own-nats --addr "$host" --port 25222 --auth "$SLUICE_TOKEN" --jetstream --store_dir nats
}

# stand_in_for_ssh makes every host this machine. A run with one host opens no port.
stand_in_for_ssh() {
	mkdir -p stand-ins
	printf '#!/bin/sh\nexec sh\n' >stand-ins/ssh
	chmod +x stand-ins/ssh
	PATH=$PWD/stand-ins:$PATH
}

# make_index makes a folder that stands in for the package index, with the one package that a guide installs.
make_index() {
	local info=Unidecode-1.3.8.dist-info
	mkdir -p "index/$info"
	printf 'Metadata-Version: 2.1\nName: Unidecode\nVersion: 1.3.8\n' >"index/$info/METADATA"
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"index/$info/WHEEL"
	touch "index/$info/RECORD"
	cat >index/unidecode.py <<-'END'
		import unicodedata
		def unidecode(text): return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
	END
	(cd index && python3 -m zipfile --create Unidecode-1.3.8-py3-none-any.whl unidecode.py "$info")
}
