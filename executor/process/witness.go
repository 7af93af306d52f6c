package process

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"sluice/internal/fault"
)

// A Witness finds out whether Slurm told a command to stop.
//
// Slurm ends a job by sending SIGTERM to its processes one by one, and with some of its plugins the children come before
// their parents. A command that catches the signal and exits with 0 then seems to have finished, to an executor that has
// not had its own signal yet, and its partial output would be saved or published. A parent cannot see that its child
// caught a signal. So a Witness is one more child, which lives as long as the command does and catches nothing.
//
// The nil Witness is for a process outside Slurm, and never sees anything.
type Witness struct {
	cmd   *exec.Cmd
	stdin io.Closer
	// sender is the ID of the process that would send the signals.
	sender int
}

// StartWitness is called before a command starts, and Witness.End after the command has ended.
func StartWitness() (*Witness, error) {
	if stepDaemon() == 0 {
		return nil, nil
	}
	return startWitness(stepDaemon())
}

func startWitness(sender int) (w *Witness, err error) {
	w = &Witness{cmd: exec.Command("/bin/sh", "-c", "read -r line"), sender: sender}
	w.cmd.Env = []string{}
	if w.stdin, err = w.cmd.StdinPipe(); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a process to watch for Slurm's signals: %w", err)
	}
	return w, nil
}

// End stops the Witness. If Slurm has told it to stop, End returns an error that makes the attempt count as lost.
func (w *Witness) End(ctx context.Context) error {
	if w == nil {
		return nil
	}
	awaitSleep(ctx, w.sender) // The sender does not sleep between one signal and the next.
	_ = w.stdin.Close()
	_ = w.cmd.Wait() // read fails at the end of its input, so only a signal matters.
	signal := w.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
	if slices.Contains([]syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, signal) {
		return fault.New(fault.Unreachable, "Slurm told the command to stop (%s)", signal)
	}
	return ctx.Err()
}

// awaitSleep returns once each thread of a process has been seen asleep.
func awaitSleep(ctx context.Context, id int) {
	// The limit only keeps a process that is stuck from stopping all tasks.
	const pollInterval, limit = time.Millisecond, 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", id)) // The pattern is well formed.
	for _, thread := range threads {
		for ctx.Err() == nil && slices.Contains([]string{"R", "D"}, readStat(thread).state) {
			time.Sleep(pollInterval)
		}
	}
}

// stepDaemon returns the ID of the slurmstepd that this process descends from, or 0 outside a Slurm job. Where /proc
// does not show that daemon, as in a container, it returns -1: a Witness then works without waiting for it.
var stepDaemon = sync.OnceValue(func() int {
	if os.Getenv("SLURM_JOB_ID") == "" {
		return 0
	}
	id := os.Getppid()
	for id != 0 {
		ancestor := readStat(fmt.Sprint("/proc/", id))
		if ancestor.name == "slurmstepd" {
			break
		}
		id = ancestor.parent
	}
	return cmp.Or(id, -1)
})

type stat struct {
	name, state string
	parent      int
}

// readStat reads the stat file in a process's or thread's folder of /proc. It returns the zero stat if there is none.
func readStat(folder string) stat {
	text, _ := os.ReadFile(folder + "/stat") // It is "ID (NAME) STATE PARENT ...", and the name may hold anything.
	start, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	fields := bytes.Fields(text[end+1:])
	if start < 0 || len(fields) < 2 {
		return stat{}
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return stat{string(text[start+1 : end]), string(fields[0]), parent}
}
