package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"
)

// newMemoryCgroup makes a cgroup with a memory limit below this process's own, and returns the file through which a
// process joins a group within it. It skips the test where that is not allowed.
func newMemoryCgroup(t *testing.T, limit int) (procs string) {
	own := must(os.ReadFile("/proc/self/cgroup"))(t)
	root, limitFile, path := "/sys/fs/cgroup/memory", "memory.limit_in_bytes", regexp.MustCompile(`(?m)^\d+:memory:(.*)`).FindSubmatch(own)
	if path == nil {
		root, limitFile, path = "/sys/fs/cgroup", "memory.max", regexp.MustCompile(`(?m)^0::(.*)`).FindSubmatch(own)
	}
	if path == nil {
		t.Skip("this machine has no memory controller")
	}
	limited := filepath.Join(root, string(path[1]), fmt.Sprint("sluice-test-", os.Getpid()))
	inner := filepath.Join(limited, "inner")
	for _, group := range []string{limited, inner} {
		if err := os.Mkdir(group, 0o755); err != nil {
			t.Skipf("cannot make a cgroup: %v", err)
		}
		t.Cleanup(func() {
			if err := os.Remove(group); err != nil {
				t.Error(err)
			}
		})
	}
	if err := os.WriteFile(filepath.Join(limited, limitFile), fmt.Append(nil, limit), 0o600); err != nil {
		t.Skipf("cannot limit a cgroup's memory: %v", err)
	}
	return filepath.Join(inner, "cgroup.procs")
}

// TestDefaultsStayWithinACgroup sorts more than fits in the cgroup. With the buffers that suit the host, the kernel
// would kill the run.
func TestDefaultsStayWithinACgroup(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	const limit, lines = 256 << 20, 3_000_000
	folder := t.TempDir()
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil || disk.Type == unix.TMPFS_MAGIC {
		t.Skip("the temporary folder is in memory")
	}
	procs := newMemoryCgroup(t, limit)

	var input []byte
	random, padding := rand.New(rand.NewPCG(1, 0)), bytes.Repeat([]byte{'x'}, 80)
	for range lines {
		input = fmt.Appendf(input, "%016x\t%s\n", random.Uint64(), padding)
	}
	const job = "input = 'in'\noutput = 'out'\nreducers = 1\nreducer = 'sort -c -k1,1'\ntask_memory = '200MiB'\n"
	for name, content := range map[string][]byte{"in": input, "job.toml": []byte(job)} {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	inCgroup := func(verb string, report any) {
		sluice := exec.Command("bash", "-c", `echo $$ >"$0" && exec sluice "$1" job.toml --json`, procs, verb)
		sluice.Dir, sluice.Env = folder, append(os.Environ(), "GOMAXPROCS=32")
		if err := json.Unmarshal([]byte(output(t, sluice)), report); err != nil {
			t.Fatal(err)
		}
	}

	var planned struct {
		Slots int
		Steps []struct {
			Needs struct {
				TasksAtOnce int `json:"tasks_at_once"`
			}
		}
	}
	inCgroup("plan", &planned)
	if planned.Slots > 2 || planned.Steps[0].Needs.TasksAtOnce != 1 {
		t.Errorf("256 MiB gave %+v", planned)
	}
	var status struct{ Counters map[string]int64 }
	inCgroup("run", &status)
	if got := status.Counters["reduce.input_lines"]; got != lines {
		t.Errorf("the reducer got %d lines, want %d: %v", got, lines, status.Counters)
	}
}
