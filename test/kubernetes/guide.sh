# shellcheck shell=bash disable=SC2154 # test/kubernetes/run sets the variables, and sources this file.
# Does what docs/guides/kubernetes.md describes, on the cluster that node.sh has started.

kubectl config set-context --current --namespace sluice >/dev/null

in_coordinator() {
	kubectl exec --stdin sluice-coordinator-0 -- "$@"
}

# executors_are COUNT PATTERN succeeds if exactly that many lines of `sluice nodes` match.
executors_are() {
	[[ $(in_coordinator sluice nodes </dev/null | grep -cE "$2") == "$1" ]]
}

first_jobs() {
	await "the pods to be ready" kubectl wait --for condition=Ready pod --all --timeout 5s
	await "two executors" executors_are 2 ' live .*https://'
	in_coordinator sh -c 'sluice init wordcount --quiet && sluice run wordcount/job.toml --quiet && cat wordcount/out/part-*' </dev/null |
		diff - examples/wordcount-python/expected.txt
	mkdir "$work/input"
	echo 'To be or not to be' >"$work/input/play.txt"
	kubectl cp "$work/input" sluice-coordinator-0:/data/input
	kubectl create job first --from cronjob/sluice-nightly >/dev/null
	await "the CronJob's job" kubectl wait --for condition=Complete job/first --timeout 5s
	[[ $(in_coordinator sluice fs cat '/data/output/*/part-*' </dev/null | xargs) == 'be 2 not 1 or 1 to 2' ]] || fail "the CronJob's output is wrong"
	echo "ok: a job runs from a pod, and another from the CronJob"
}

from_outside() {
	start kubectl port-forward service/sluice-coordinator 4222 4280
	kubectl get secret sluice-token --output 'go-template={{.data.token | base64decode}}' >"$work/token"
	await "a client through a tunnel" bin/sluice jobs --cluster nats://127.0.0.1:4222 --token-file "$work/token"
	bin/sluice run packaging/kubernetes/nightly/job.toml --at 2026-01-01 --quiet --cluster nats://127.0.0.1:4222 --token-file "$work/token"
	[[ -e $work/shared/output/2026-01-01/_SUCCESS ]] || fail "the job from outside made no output"
	echo "ok: a job is submitted through kubectl port-forward"
}

# submit_held NAME submits four maps, which wait for the file NAME.go, and returns once all have started.
submit_held() {
	in_coordinator sh -c "seq 4 >four; cat >$1.toml; sluice submit $1.toml" >/dev/null <<-END
		input = "four"
		output = "$1"
		lines_per_task = 1
		mapper = "echo >>/data/$1.starts; until [ -e /data/$1.go ]; do sleep 0.1; done; cat"
		reducer = "cat"
		speculate = false
	END
	await "four maps" has_started "$1" 4
}

has_started() {
	[[ $(wc -l <"$work/shared/$1.starts") == "$2" ]]
}

# finish_held NAME lets the maps go on, and fails if any had to run again.
finish_held() {
	touch "$work/shared/$1.go"
	in_coordinator sluice wait last --quiet </dev/null
	[[ $(cat "$work/shared/$1"/part-* | xargs) == '1 2 3 4' ]] || fail "the output of $1 is wrong"
	has_started "$1" 4 || fail "$1 ran a map again"
}

drain_on_stop() {
	local pod
	submit_held drain
	pod=$(kubectl get pods --selector app.kubernetes.io/component=executor --output 'jsonpath={.items[0].metadata.name}')
	kubectl delete pod "$pod" --wait=false >/dev/null
	await "the executor to drain" executors_are 1 "^$pod +draining"
	finish_held drain
	await "the drained pod to go" kubectl wait --for delete "pod/$pod" --timeout 5s
	echo "ok: a deleted executor finishes its work first"
}

replace_coordinator() {
	await "two executors" executors_are 2 ' live '
	submit_held restart
	kubectl delete pod sluice-coordinator-0 >/dev/null
	await "the new coordinator" executors_are 2 ' live '
	finish_held restart
	echo "ok: a job outlives the coordinator's pod"
}

follow_limits() {
	kubectl set resources deployment/sluice-executor --limits cpu=1 >/dev/null
	await "executors with one slot" executors_are 2 ' live +0/1 '
	await "the earlier executors to leave" executors_are 2 '^sluice-executor'
	echo "ok: executors follow their limit"
}

first_jobs
from_outside
drain_on_stop
replace_coordinator
follow_limits
! kubectl get pods --output 'jsonpath={..restartCount}' | grep -q '[1-9]' || fail "a container was restarted"
