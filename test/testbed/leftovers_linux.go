package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// An identity is a process ID with its start time, since IDs are reused.
type identity struct {
	id      int
	started string
}

type stat struct {
	identity
	state string
}

// readStat gives the zero stat for a process that has gone.
func readStat(id int) stat {
	const state, startTime = 0, 19 // Counted from the end of the program's name.
	text := readText(fmt.Sprintf("/proc/%d/stat", id))
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= startTime {
		return stat{}
	}
	return stat{identity{id, fields[startTime]}, fields[state]}
}

func (i identity) alive() bool {
	now := readStat(i.id)
	return now.identity == i && now.state != "" && now.state != "Z"
}

func (i identity) kill() error { return syscall.Kill(i.id, syscall.SIGKILL) }

func descendantsOf(id int) (found []identity) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", id))
	for _, list := range lists {
		for field := range strings.FieldsSeq(readText(list)) {
			child, _ := strconv.Atoi(field)
			found = append(append(found, readStat(child).identity), descendantsOf(child)...)
		}
	}
	return found
}

// homeEntry is in the environment of every process of the cluster, and of every command they run.
func (c *Cluster) homeEntry() string { return "HOME=" + c.Path("home") }

// withHome finds the cluster's processes, whoever their parents are by now.
func (c *Cluster) withHome() (found []identity) {
	entries, err := os.ReadDir("/proc")
	c.check(err)
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err == nil && strings.Contains(readText(fmt.Sprintf("/proc/%d/environ", id)), c.homeEntry()+"\x00") {
			found = append(found, readStat(id).identity)
		}
	}
	return found
}

// AwaitIdle waits until no command is running: nothing but the processes that the test started, and
// the supervisors that they keep.
func (c *Cluster) AwaitIdle() {
	c.t.Helper()
	c.Await("leftover commands to end", func() bool {
		return !slices.ContainsFunc(c.withHome(), func(found identity) bool {
			return found.alive() && !slices.ContainsFunc(c.processes, func(p *Process) bool { return p.Running() && p.ID() == found.id })
		})
	})
}

// checkGone fails the test for each process that outlives the cluster, and kills it.
func (c *Cluster) checkGone(descendants []identity) {
	deadline := time.Now().Add(Patience)
	for _, left := range append(descendants, c.withHome()...) {
		for left.alive() && time.Now().Before(deadline) {
			time.Sleep(5 * time.Millisecond)
		}
		if left.alive() {
			c.t.Errorf("leftover process %d: %q", left.id, readText(fmt.Sprintf("/proc/%d/cmdline", left.id)))
			_ = left.kill() // It may have gone at last.
		}
	}
}
