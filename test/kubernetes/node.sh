# shellcheck shell=bash disable=SC2154 # test/kubernetes/run sets the variables, and sources this file.
# Makes the API server a cluster of one node: containerd, a kubelet, the controllers, Services, DNS and two volumes.

# The kubelet manages every cgroup that it can see, so it is shown only this test's.
mount_own_cgroups() {
	mount -t sysfs sysfs /sys
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controllers _; do
		[[ $controllers ]] || continue
		mkdir "/sys/fs/cgroup/${controllers#name=}"
		mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
	done </proc/self/cgroup
}

# The kubelet would change these settings for the whole machine, so it is shown files that have its values already.
shield_kernel_settings() {
	local setting
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${setting#*=}" >"$work/${setting//\//.}"
		mount --bind "$work/${setting//\//.}" "/proc/sys/${setting%=*}"
	done
}

start_containerd() {
	mkdir "$work/cni"
	cat >"$work/cni/pods.conflist" <<-END
		{ "cniVersion": "0.4.0", "name": "pods", "plugins": [{ "type": "bridge", "bridge": "pods", "hairpinMode": true,
		  "ipam": { "type": "host-local", "subnet": "10.77.0.0/24", "gateway": "$node_ip", "routes": [{ "dst": "0.0.0.0/0" }] } }] }
	END
	cat >"$work/containerd.toml" <<-END
		version = 2
		disabled_plugins = ["io.containerd.internal.v1.opt"]
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/pause:1"
		restrict_oom_score_adj = true
		disable_apparmor = true
		cni = { bin_dir = "/usr/lib/cni", conf_dir = "$work/cni" }
	END
	start containerd --config "$work/containerd.toml"
	await containerd ctr version

	local pause image
	pause=$(buildah from --pull-never localhost/base)
	buildah config --entrypoint '["sleep", "infinity"]' --cmd '' "$pause"
	buildah commit --quiet --rm "$pause" localhost/pause:1 >/dev/null
	for image in localhost/pause:1 registry.example.com/sluice:1; do
		buildah push --quiet "$image" "docker-archive:$work/image.tar:$image"
		ctr --namespace k8s.io images import "$work/image.tar" >/dev/null
		rm "$work/image.tar"
	done
}

start_node() {
	cat >"$work/kubelet.yaml" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
		authorization: { mode: AlwaysAllow }
		protectKernelDefaults: true
		failSwapOn: false
		oomScoreAdj: 0
		evictionHard: { memory.available: 1Mi }
		imageGCHighThresholdPercent: 100
		volumePluginDir: $work/volume-plugins
		resolvConf: ""
		clusterDNS: [$node_ip]
		clusterDomain: cluster.local
	END
	start kubelet --config "$work/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$node_ip"
	start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --service-account-private-key-file "$work/accounts.key"
	start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false
	start kube-proxy --kubeconfig "$KUBECONFIG" --conntrack-max-per-core 0 --oom-score-adj 0
	start dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ \
		--host-record="sluice-coordinator.sluice.svc.cluster.local,$(kubectl -n sluice get service sluice-coordinator --output 'jsonpath={.spec.clusterIP}')"
}

# add_volume NAME ACCESS_MODE SIZE
add_volume() {
	mkdir "$work/$1"
	kubectl apply --filename - >/dev/null <<-END
		apiVersion: v1
		kind: PersistentVolume
		metadata: { name: $1 }
		spec: { accessModes: [$2], capacity: { storage: $3 }, local: { path: $work/$1 }, nodeAffinity: { required: {
		  nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: Exists }] }] } } }
	END
}

hostname node
mount_own_cgroups
shield_kernel_settings
mount --make-rshared /
ip route add default dev pods
echo 1 >/proc/sys/net/ipv4/ip_forward
add_volume shared ReadWriteMany 100Gi
add_volume journal ReadWriteOnce 10Gi
start_containerd
start_node
await "the node" kubectl wait --for condition=Ready node/node --timeout 5s
