package machine

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/fstest"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	version2Mount  = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	version1Mounts = "31 23 0:27 / /sys/fs/cgroup/cpu,cpuacct rw shared:5 - cgroup cgroup rw,cpu,cpuacct\n" +
		"32 23 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n" +
		"33 23 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
)

func TestCgroupLimits(t *testing.T) {
	host := limits{processors: 32, memory: 64 * gib}
	for name, test := range map[string]struct {
		groups, mounts string
		// files are below /sys/fs/cgroup.
		files map[string]string
		want  limits
	}{
		"version 2 without limits": {"0::/a\n", version2Mount, map[string]string{"a/memory.max": "max", "a/cpu.max": "max 100000"}, host},
		"version 2 in a container": {"0::/\n", version2Mount, map[string]string{"memory.max": "536870912", "cpu.max": "150000 100000"}, limits{2, 512 * mib}},
		"version 2 with limits on ancestors": {"0::/a/b/c\n", version2Mount, map[string]string{
			"a/memory.max": "1073741824", "a/b/memory.max": "max", "a/b/c/memory.max": "2147483648",
			"a/b/cpu.max": "50000 100000", "a/b/c/cpu.max": "400000 100000", "a/other/memory.max": "4096",
		}, limits{1, gib}},
		"memory.high":             {"0::/a\n", version2Mount, map[string]string{"a/memory.max": "max", "a/memory.high": "1073741824"}, limits{32, gib}},
		"limits above the host's": {"0::/a\n", version2Mount, map[string]string{"a/memory.max": "137438953472", "a/cpu.max": "6400000 100000"}, host},
		"version 1 without limits": {"3:memory:/a\n2:cpu,cpuacct:/a\n0::/\n", version1Mounts, map[string]string{
			"memory/a/memory.limit_in_bytes": "9223372036854771712", "cpu,cpuacct/a/cpu.cfs_quota_us": "-1", "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
		}, host},
		"version 1 with limits on ancestors": {"3:memory:/job/step\n2:cpu,cpuacct:/other/step\n0::/\n", version1Mounts, map[string]string{
			"memory/job/memory.limit_in_bytes": "536870912", "memory/job/step/memory.limit_in_bytes": "9223372036854771712",
			"cpu,cpuacct/other/cpu.cfs_quota_us": "30000", "cpu,cpuacct/other/cpu.cfs_period_us": "10000",
		}, limits{3, 512 * mib}},
		"only the container's own group is mounted": {
			`3:memory:/machine/lxc\x2d1` + "\n", `32 23 0:28 /machine/lxc\134x2d1 /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory` + "\n",
			map[string]string{"memory/memory.limit_in_bytes": "536870912"}, limits{32, 512 * mib},
		},
		"another group is mounted": {
			"3:memory:/mine\n", "32 23 0:28 /theirs /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			map[string]string{"memory/memory.limit_in_bytes": "536870912"}, host,
		},
		"nothing is mounted": {"0::/a\n", "", nil, host},
	} {
		root := t.TempDir()
		write := func(name, text string) {
			path := filepath.Join(root, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("proc/7/cgroup", test.groups)
		write("proc/7/mountinfo", test.mounts)
		for name, text := range test.files {
			write("sys/fs/cgroup/"+name, text+"\n")
		}
		if err := os.Symlink("7", filepath.Join(root, "proc/self")); err != nil {
			t.Fatal(err)
		}
		if got := host.withinCgroups(root); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestDefaults(t *testing.T) {
	for _, test := range []struct {
		host      limits
		set, want Resources
	}{
		{limits{8, 32 * gib}, Resources{}, Resources{Slots: 8, Memory: 2 * gib, MemoryForTasks: 32 * gib}},
		{limits{32, 512 * mib}, Resources{}, Resources{Slots: 4, Memory: 256 * mib, MemoryForTasks: 512 * mib}},
		{limits{2, 100 * mib}, Resources{}, Resources{Slots: 1, Memory: 50 * mib, MemoryForTasks: 100 * mib}},
		{limits{2, 32 * gib}, Resources{Slots: 64}, Resources{Slots: 64, Memory: 512 * mib, MemoryForTasks: 32 * gib}},
		{limits{4, 0}, Resources{}, Resources{Slots: 4, Memory: gib}},
		{limits{4, gib}, Resources{Slots: 9, Memory: 3 * gib, MemoryForTasks: 5 * gib}, Resources{Slots: 9, Memory: 3 * gib, MemoryForTasks: 5 * gib}},
	} {
		if got := test.set.within(test.host); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%+v on %+v: got %+v, want %+v", test.set, test.host, got, test.want)
		}
	}
}

func TestDefaultGPUs(t *testing.T) {
	devices := fstest.MapFS{"nvidia2": {}, "nvidia3": {}, "nvidiactl": {}, "nvidia-uvm": {}, "null": {}}
	if got := defaultGPUs("", false, devices); !slices.Equal(got, []string{"0", "1"}) {
		t.Errorf("two devices gave %q", got)
	}
	if got := defaultGPUs("", false, fstest.MapFS{}); got != nil {
		t.Errorf("no device gave %#v", got)
	}
	for visible, want := range map[string][]string{
		"": {}, "-1": {}, "NoDevFiles": {}, "3": {"3"}, "2, 0": {"2", "0"}, "0,1,": {"0", "1"}, "0,-1,1": {"0"}, "1,01": {"1"},
		"GPU-8932f937,MIG-GPU-8932f937/1/0": {"GPU-8932f937", "MIG-GPU-8932f937/1/0"},
	} {
		if got := defaultGPUs(visible, true, devices); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, want %#v", visible, got, want)
		}
	}
}
