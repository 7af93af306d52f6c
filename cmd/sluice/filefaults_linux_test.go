package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/test/syscallfault"
)

// The job ships a file, spills several times, merges, and replaces an older output.
const faultJob = `
input       = "in"
output      = "out"
if_exists   = "replace"
mapper      = "./map.sh"
reducer     = ["cat"]
reducers    = 2
split_size  = 1000000
sort_buffer = "64KiB"
attempts    = 1
`

// A faultRig is a job's folder that already holds a finished output, made from different input.
type faultRig struct {
	*testing.T
	dir       string
	old, want string
}

func newFaultRig(t *testing.T, old string) *faultRig {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &faultRig{T: t, dir: dir, old: "old\t1\n"}
	var lines []string
	for i := range 1000 {
		lines = append(lines, fmt.Sprintf("%03d\tvalue\n", i*7%1000))
	}
	r.write("job.toml", faultJob)
	r.write("map.sh", "#!/bin/sh\nexec cat\n")
	if old == "" {
		r.write("in", r.old)
		r.mustSucceed(r.old)
	} else if err := os.CopyFS(filepath.Join(dir, "out"), os.DirFS(old)); err != nil {
		t.Fatal(err)
	}
	r.write("in", strings.Join(lines, ""))
	slices.Sort(lines)
	r.want = strings.Join(lines, "")
	return r
}

func (r *faultRig) write(name, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
}

// Random names and serial numbers differ from run to run.
var unstable = regexp.MustCompile(`[0-9a-f-]{16,}(\.\d+)*|\d{4,}`)

// run runs the job, asking decide about each operation on a file in the rig's folder.
func (r *faultRig) run(decide func(syscallfault.Call, *os.Process) syscall.Errno) (stderr string, err error) {
	cmd := exec.CommandContext(r.Context(), "sluice", "run", "--quiet", "--slots", "1", "--scratch", r.dir, "job.toml")
	var messages bytes.Buffer
	cmd.Dir, cmd.Stderr = r.dir, &messages
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+r.dir+"/state", "XDG_CACHE_HOME="+r.dir+"/cache")
	err = syscallfault.Run(cmd, func(call syscallfault.Call) syscall.Errno {
		path, inside := strings.CutPrefix(call.Path, r.dir)
		if !inside {
			return 0
		}
		call.Path = unstable.ReplaceAllString(path, "N")
		return decide(call, cmd.Process)
	})
	return messages.String(), err
}

// published returns the sorted lines of the output, or nothing if that has no manifest.
func (r *faultRig) published() string {
	if _, err := os.Stat(filepath.Join(r.dir, "out", "_SUCCESS")); err != nil {
		return ""
	}
	parts, _ := filepath.Glob(filepath.Join(r.dir, "out", "part-*"))
	var lines []string
	for _, part := range parts {
		data, err := os.ReadFile(part)
		if err != nil {
			r.Fatal(err)
		}
		lines = slices.AppendSeq(lines, strings.Lines(string(data)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// mustSucceed runs the job with no fault, and returns its distinct file operations in order.
func (r *faultRig) mustSucceed(want string) (calls []syscallfault.Call) {
	stderr, err := r.run(func(call syscallfault.Call, _ *os.Process) syscall.Errno {
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
		return 0
	})
	if err != nil || r.published() != want {
		r.Fatalf("an undisturbed run gave %v and %.40q\n%s", err, r.published(), stderr)
	}
	return calls
}

// sweep runs a subtest, on a fresh rig, for each chosen file operation.
func sweep(t *testing.T, chosen func(syscallfault.Call) bool, try func(*faultRig, syscallfault.Call)) {
	t.Parallel()
	first := newFaultRig(t, "")
	old := filepath.Join(first.dir, "out")
	rig := newFaultRig(t, old)
	calls := slices.DeleteFunc(rig.mustSucceed(rig.want), func(call syscallfault.Call) bool { return !chosen(call) })
	if len(calls) < 10 {
		t.Fatalf("saw only %v", calls)
	}
	t.Logf("%d operations", len(calls))
	for _, call := range calls {
		t.Run(call.Name+" "+call.Path, func(t *testing.T) {
			t.Parallel()
			try(newFaultRig(t, old), call)
		})
	}
}

var dataFile = regexp.MustCompile(`^/in$|/run-N$|\.out(\.index)?$|part-|_SUCCESS$|/result-N$`)

// movesData reports whether the job's result needs the call. Other calls only clean up or read metadata.
func movesData(call syscallfault.Call) bool {
	switch call.Name {
	case "read", "write", "rename", "sync":
		return dataFile.MatchString(call.Path) || call.Name == "sync"
	case "stat":
		return call.Path == "/map.sh"
	default:
		return call.Writable && call.Name == "close" && dataFile.MatchString(call.Path)
	}
}

func TestNoFailedFileOperationPublishesAWrongAnswer(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	sweep(t, func(syscallfault.Call) bool { return true }, func(r *faultRig, target syscallfault.Call) {
		r.failFrom(target, 1, syscall.EIO)
	})
}

func TestFullDiskAndLateFailuresPublishNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	sweep(t, movesData, func(r *faultRig, target syscallfault.Call) {
		if target.Name != "read" {
			r.failFrom(target, 1, syscall.ENOSPC)
		}
		r.failFrom(target, 2, syscall.EIO)
	})
}

// failFrom fails an operation from its nth time on.
func (r *faultRig) failFrom(target syscallfault.Call, nth int, errno syscall.Errno) {
	before, seen := r.published(), 0
	stderr, err := r.run(func(call syscallfault.Call, _ *os.Process) syscall.Errno {
		if call == target {
			if seen++; seen >= nth {
				return errno
			}
		}
		return 0
	})
	switch got := r.published(); {
	case err == nil && (got != r.want || movesData(target) && seen >= nth):
		r.Errorf("succeeded in spite of %v, and published %.40q", errno, got)
	case err != nil && got != before:
		r.Errorf("failed, and left %.40q\n%s", got, stderr)
	case err != nil && movesData(target) && !strings.Contains(stderr, errno.Error()):
		r.Errorf("failed without naming %q:\n%s", errno.Error(), stderr)
	}
}

func TestCrashLeavesAWholeOutputAndNoObstacle(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	changesOutput := func(call syscallfault.Call) bool {
		return slices.Contains([]string{"mkdir", "write", "rename", "unlink", "sync"}, call.Name) && strings.HasPrefix(call.Path, "/.out")
	}
	sweep(t, changesOutput, func(r *faultRig, target syscallfault.Call) {
		_, _ = r.run(func(call syscallfault.Call, process *os.Process) syscall.Errno {
			if call == target {
				_ = process.Kill()
			}
			return 0
		})
		if got := r.published(); got != r.old && got != r.want {
			r.Errorf("left %.40q", got)
		}
		r.mustSucceed(r.want)
		if left, _ := filepath.Glob(filepath.Join(r.dir, ".out*")); len(left) > 0 {
			r.Errorf("the next run left %v", left)
		}
	})
}
