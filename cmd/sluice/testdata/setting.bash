# The files, the earlier job and the cluster that the manual's commands take for granted.

# A loopback address of its own keeps these ports apart from those of other tests.
host=127.$((1 + RANDOM % 254)).$((RANDOM % 256)).$((1 + RANDOM % 254))
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
token=a-token-long-enough-to-need-no-stretching
echo $token >token

# serve COMMAND starts a server or a watch, and returns once it is at work.
serve() {
	local log ready='in charge of|standing by|ready for work|Server is ready|job count (succeeded|skipped)'
	[[ $2 != ui ]] || ready='sign in'
	log=$(mktemp -p .)
	"$@" 2>"$log" &
	until grep -qE "$ready" "$log"; do
		kill -0 $! || { cat "$log" && return 1; }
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

mkdir -p logs samples reports srv/report srv/reports var/log/app
seq 8 | tee logs/a.log samples/a.log >reports/a
printf '#!/bin/sh\ncat\n' | tee map.py >reduce.py
cat >job.toml <<'END'
name           = "count"
input          = "logs"
output         = "out/{{date}}"
if_exists      = "replace"
mapper         = "cat"
reducer        = "builtin:count"
lines_per_task = 1
END
sed 's/"count"/"nightly"/; $a [schedule]\ncron = "@yearly"' job.toml >nightly.toml
sed 's|"out/|"weekly/{{site}}/|; $a params = { site = "shop" }' job.toml >weekly.toml
cp -R job.toml logs srv/report

sluice run job.toml --quiet
first=$(sluice jobs | awk 'NR == 2 { print $1 }')
export first
