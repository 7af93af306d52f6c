package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

const (
	// maxProcesses limits the checks and runs under way. Each of them uses all of the machine's processors.
	maxProcesses = 8
	// stopGrace is how long an interrupted process has to clean up.
	stopGrace = 20 * time.Second
	// startPoll is how often the history is searched for a run that has just been started.
	startPoll = 50 * time.Millisecond
)

// A process is `sluice check` or `sluice run`. Its fields may be read once done is closed.
type process struct {
	done           chan struct{}
	stdout, stderr bytes.Buffer
	err            error
}

// start checks a job file's paths, and starts a command on it. The process is interrupted when ctx or the Workspace ends.
func (w *Workspace) start(ctx context.Context, job string, args ...string) (*process, *plan.Job, error) {
	planned, err := w.prepare(ctx, job)
	if err != nil {
		return nil, nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	select {
	case w.slots <- struct{}{}:
	default:
		return nil, nil, fault.New(fault.Refused, "%d checks and runs are under way already", maxProcesses).WithNext("wait for one to end")
	}
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(w.closing, cancel)
	p := &process{done: make(chan struct{})}
	command := exec.CommandContext(ctx, self, append(args, "--", "./"+job)...)
	command.Dir, command.Stdout, command.Stderr = w.folder, &p.stdout, &p.stderr
	command.Env = append(os.Environ(), "SLUICE_CLUSTER=", "SLUICE_TOKEN_FILE="+w.tokenFile) // An empty cluster forces a local run.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                               // Otherwise Ctrl-C would interrupt it twice.
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(os.Interrupt) }, stopGrace
	w.processes.Go(func() {
		p.err = command.Run()
		unlink()
		cancel()
		<-w.slots
		close(p.done)
	})
	return p, planned, nil
}

func (w *Workspace) prepare(ctx context.Context, job string) (*plan.Job, error) {
	form, err := w.load(job)
	if err != nil {
		return nil, err
	}
	planned, err := w.compile(job, form)
	if err != nil {
		return nil, err
	}
	return planned, w.confineFiles(ctx, planned)
}

// A verdict is what `sluice check` printed.
type verdict struct {
	OK       bool   `json:"ok"`
	Findings string `json:"findings"`
	Sample   string `json:"sample"`
}

func (w *Workspace) check(ctx context.Context, r request) (any, error) {
	// A check writes nothing to the history, so only its end shows that it has read the job file.
	defer w.hold(r.Job)()
	p, _, err := w.start(ctx, r.Job, "check")
	if err != nil {
		return nil, err
	}
	<-p.done
	if _, exited := errors.AsType[*exec.ExitError](p.err); p.err != nil && !exited {
		return nil, p.err
	}
	return verdict{OK: p.err == nil, Findings: w.relative(&p.stderr), Sample: w.relative(&p.stdout)}, nil
}

// run starts a job, and returns its ID as soon as it has one.
func (w *Workspace) run(ctx context.Context, r request) (any, error) {
	defer w.hold(r.Job)()
	args := []string{"run", "--quiet"}
	if r.Replace {
		args = append(args, "--if-exists", "replace")
	}
	started := time.Now()
	p, planned, err := w.start(context.WithoutCancel(ctx), r.Job, args...)
	if err != nil {
		return nil, err
	}
	for ended := false; !ended; {
		select {
		case <-p.done:
			ended = true
		case <-time.After(startPoll):
		}
		jobs, err := w.history.Jobs(context.WithoutCancel(ctx))
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if job.Submitted.After(started) && job.Status.Name == planned.Name && (job.Status.Output == planned.Output.Location || planned.Output.Template != "") {
				return map[string]string{"id": job.Status.ID}, nil
			}
		}
	}
	return nil, fault.New(fault.Refused, "the job did not start: %s", cmp.Or(w.relative(&p.stderr), fmt.Sprint(p.err)))
}

// relative returns what a process printed, with its paths relative to the workspace.
func (w *Workspace) relative(printed *bytes.Buffer) string {
	return strings.TrimSpace(strings.ReplaceAll(printed.String(), w.folder+"/", ""))
}
