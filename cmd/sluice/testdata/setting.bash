# shellcheck disable=SC2154 # stand-ins.bash sets the token.
# The files and the earlier job that the manual's commands take for granted.

echo "$token" >token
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
