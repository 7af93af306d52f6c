// Package launch starts executors on other machines for the length of one run, for --ssh and --slurm. The run's own
// process is the coordinator. The hosts need no Sluice, no shared files and no way to connect back.
//
// Each host is one child process, such as ssh, whose stdin and stdout carry everything:
//
//  1. A script for sh, which finds this binary on the host or receives a copy, and starts it (script.go).
//  2. From then on a link (package link), with NATS, blobs, logs and this machine's files (package files).
//
// Executors copy map output from each other directly if they can, and otherwise through this machine (package peers).
// The token is made for the run and travels only inside the links. A host stops and cleans up when its link closes or
// falls silent, so it outlives no run, however that ends.
//
// The launching machine calls Start, Admit for each job, and Close. The process on a host calls RunAgent.
package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/launch/files"
	"sluice/internal/cluster/launch/peers"
	"sluice/internal/data/input/unpack"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

const (
	// Once one host is ready, the others get as long again as it took, within these bounds. It pays to wait a little,
	// because a job is split for the slots that it finds. A host that takes longer joins the running job.
	minGrace, maxGrace = 2 * time.Second, 10 * time.Second
	// signalDelay separates a run that loses all its hosts from one that is interrupted: a batch system signals the
	// hosts and this process at about the same moment.
	signalDelay = 250 * time.Millisecond
)

// LostAfter suits the coordinator of a launched run. A Launcher says at once when a host is lost, and heartbeats may queue
// behind data on a slow link. So this matters only if a heartbeat that was already on its way revives a lost executor.
const LostAfter = 2 * time.Minute

// A Host is a machine on which to start an executor.
type Host struct {
	// Name becomes the executor's name.
	Name string
	// Command returns a command that runs sh on the host, with its stdin and stdout passed through unchanged.
	Command func() *exec.Cmd
	// Retry, if set, is given the failure of a Command that did not get as far as sh. If asking the user may help, as for a
	// password, it returns a command that does so on the terminal, and otherwise nil.
	Retry func(failure error) *exec.Cmd
	// Flags are settings for the executor, each as --name=value. They override the host's own.
	Flags []string
	// Patience is how long the host may take to answer at first. Zero means 30 s.
	Patience time.Duration
	// SharesFiles lets the host use a path by itself wherever that proves to be the same file as on this machine.
	SharesFiles bool
	// HasEnvironment is set if Command passes on this process's environment, so that pass_env need not be sent.
	HasEnvironment bool
	// Advice says what to try if no host can be reached.
	Advice string
}

// Options say what to launch.
type Options struct {
	Hosts []Host
	// Job is the job to run, or the first of several that differ only in their dates.
	Job *plan.Job
	// Notice is given a line for the user about each event that delays or weakens the start.
	Notice func(line string)
	// Terminal is set if a user is there to answer questions. It receives what a host's Retry prints on stderr.
	Terminal io.Writer
}

// Services are the parts of the run that the hosts use.
type Services struct {
	// Bus comes from bus.StartPipeServer.
	Bus         *bus.Server
	Blobs       blob.Store
	Coordinator Coordinator
	// LogDir receives the attempts' logs, in a folder for each job.
	LogDir string
	// Unpacking is what listings may use to look into archives.
	Unpacking unpack.Resources
	Log       zerolog.Logger
}

// A Coordinator is what a Launcher needs of package coordinator.
type Coordinator interface {
	Staging(jobID string) string
	ExecutorGone(ctx context.Context, name, how string)
	ExpectExecutors(ctx context.Context, more bool)
	Warn(ctx context.Context, jobID, warning string)
	FailJob(ctx context.Context, jobID string, failure *fault.Error)
}

// A Launcher keeps executors running on its hosts, from Start until Close.
type Launcher struct {
	Services
	job   *plan.Job
	token string
	files *files.Server
	relay peers.Relay
	// terminal is written to only by the holder of asking, so that hosts ask their questions in turn.
	terminal io.Writer
	asking   sync.Mutex

	// changed gets a value when a host becomes ready or ends.
	changed chan struct{}
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	hosts []*hostState
	// jobs holds the context of each admitted job, by ID.
	jobs   map[string]context.Context
	notice func(string)
	// questions counts the hosts that are asking the user, or waiting to. Once started is set, the terminal belongs to
	// the job: no host asks, and there are no notices.
	questions int
	started   bool
}

// A hostState is guarded by the Launcher's mutex.
type hostState struct {
	Host
	ready bool
	// failure says why the host has ended.
	failure error
}

func (h *hostState) isAlive() bool    { return h.failure == nil }
func (h *hostState) isStarting() bool { return !h.ready && h.failure == nil }
func (h *hostState) isWorking() bool  { return h.ready && h.failure == nil }

func (h *hostState) nameIfMissing() string {
	if h.isWorking() {
		return ""
	}
	return h.Name
}

// Start starts an executor on each host. It returns once at least one is ready and the others have had a moment to
// follow, or fails if none can be started. The context bounds only the start.
func Start(ctx context.Context, options Options, services Services) (*Launcher, error) {
	l := &Launcher{
		Services: services, job: options.Job, token: rand.Text(), notice: options.Notice, terminal: options.Terminal,
		files:   &files.Server{Staging: services.Coordinator.Staging, Unpacking: services.Unpacking},
		changed: make(chan struct{}, 1), jobs: map[string]context.Context{},
	}
	for _, host := range options.Hosts {
		l.hosts = append(l.hosts, &hostState{Host: host})
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	for index, host := range l.hosts {
		l.workers.Go(func() {
			err := l.runHost(running, host.Host, peers.ID(index), func() { l.update(running, func() { host.ready = true }) })
			if running.Err() == nil {
				l.hostEnded(running, host, err)
			}
		})
	}
	if err := l.awaitHosts(ctx); err != nil {
		l.Close()
		return nil, err
	}
	if missing := l.describe((*hostState).nameIfMissing); len(missing) > 0 && l.notice != nil {
		l.notice("starting without " + strings.Join(missing, ", "))
	}
	return l, nil
}

func (l *Launcher) awaitHosts(ctx context.Context) error {
	began, isOver := time.Now(), false
	var graceOver <-chan time.Time
	for {
		if (isOver || !l.hasHost((*hostState).isStarting)) && l.markStarted() {
			break
		}
		if graceOver == nil && l.hasHost((*hostState).isWorking) {
			graceOver = time.After(l.grace(time.Since(began)))
		}
		select {
		case <-l.changed:
			if isOver { // A host whose question has just been answered gets time to start.
				graceOver, isOver = nil, false
			}
		case <-graceOver:
			isOver = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if l.hasHost((*hostState).isAlive) {
		return nil
	}
	if isInterrupted(ctx) {
		return ctx.Err()
	}
	return l.noHosts(fault.Unreachable, "no host could be started").WithNext(l.hosts[0].Advice)
}

// grace returns how long to wait for the other hosts, given how long the first took.
func (l *Launcher) grace(first time.Duration) time.Duration {
	if l.job.Resume || l.job.Incremental && !l.job.Continuous { // Each host holds a part of the earlier work.
		return maxGrace
	}
	return min(max(first, minGrace), maxGrace)
}

// markStarted sets started, unless a host is asking the user. It reports whether it did.
func (l *Launcher) markStarted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = l.questions == 0
	return l.started
}

// takeTerminal waits for a host's turn to ask the user. It returns nil if nobody can be asked.
func (l *Launcher) takeTerminal(ctx context.Context) (release func()) {
	l.mu.Lock()
	canAsk := l.terminal != nil && !l.started
	if canAsk {
		l.questions++
	}
	l.mu.Unlock()
	if !canAsk {
		return nil
	}
	l.asking.Lock()
	return sync.OnceFunc(func() {
		l.asking.Unlock()
		l.update(ctx, func() { l.questions-- })
	})
}

// isInterrupted reports whether ctx ends within signalDelay.
func isInterrupted(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	case <-time.After(signalDelay):
		return false
	}
}

func (l *Launcher) hasHost(matches func(*hostState) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.hosts, matches)
}

// update applies a change to a host's state.
func (l *Launcher) update(ctx context.Context, change func()) {
	l.mu.Lock()
	change()
	l.mu.Unlock()
	if !l.hasHost((*hostState).isStarting) && l.hasHost((*hostState).isWorking) {
		l.Coordinator.ExpectExecutors(ctx, false)
	}
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// tell gives the user a line while the hosts are starting, unless it would land in the middle of a question.
func (l *Launcher) tell(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.notice != nil && !l.started && l.questions == 0 {
		l.notice(line)
	}
}

func (l *Launcher) hostEnded(ctx context.Context, host *hostState, failure error) {
	l.Log.Warn().Str("host", host.Name).Err(failure).Msg("a host has ended")
	var jobs map[string]context.Context
	l.update(ctx, func() { host.failure, jobs = failure, maps.Clone(l.jobs) })
	// Report first: without its last executor, a job would fail for a need that none meets.
	for id, submitter := range jobs {
		l.report(ctx, submitter, id)
	}
	l.Coordinator.ExecutorGone(ctx, host.Name, "was lost: "+failure.Error())
}

// report tells a job about the hosts that have ended, and fails it if none is left.
func (l *Launcher) report(ctx, submitter context.Context, jobID string) {
	if l.hasHost((*hostState).isAlive) {
		for _, warning := range l.describe((*hostState).warning) {
			l.Coordinator.Warn(ctx, jobID, warning)
		}
	} else if !isInterrupted(submitter) {
		l.Coordinator.FailJob(ctx, jobID, l.noHosts(fault.Failed, "no host is left"))
	}
}

// describe returns the lines that are not empty.
func (l *Launcher) describe(line func(*hostState) string) (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, host := range l.hosts {
		if text := line(host); text != "" {
			lines = append(lines, text)
		}
	}
	return lines
}

func (l *Launcher) noHosts(class fault.Class, summary string) *fault.Error {
	reasons := l.describe(func(host *hostState) string { return fmt.Sprintf("%s: %v", host.Name, host.failure) })
	return fault.New(class, "%s\n%s", summary, strings.Join(reasons, "\n"))
}

const warningPrefix = "host "

func (h *hostState) warning() string {
	switch {
	case h.failure == nil:
		return ""
	case h.ready:
		return fmt.Sprintf("%s%s was lost: %v", warningPrefix, h.Name, h.failure)
	default:
		return fmt.Sprintf("%s%s was left out: %v", warningPrefix, h.Name, h.failure)
	}
}

// IsWarning reports whether a job's warning is about a host that it had to do without.
func IsWarning(warning string) bool { return strings.HasPrefix(warning, warningPrefix) }

// Admit lets the hosts work on a job that has just been submitted. ctx ends if the submitter is interrupted. Call the
// returned function once the job has ended. It returns a warning for each host that is still not ready.
func (l *Launcher) Admit(ctx context.Context, jobID string, job *plan.Job) (ended func() (warnings []string)) {
	revoke := l.files.Admit(jobID, job)
	l.mu.Lock()
	l.jobs[jobID] = ctx
	l.mu.Unlock()
	l.report(ctx, ctx, jobID)
	return func() []string {
		revoke()
		l.mu.Lock()
		delete(l.jobs, jobID)
		l.mu.Unlock()
		return l.describe(func(host *hostState) string {
			if !host.isStarting() {
				return ""
			}
			return warningPrefix + host.Name + " was left out: it was not ready when the job ended"
		})
	}
}

// Close stops the executors, and waits for them to clean up.
func (l *Launcher) Close() {
	l.stop()
	l.workers.Wait()
}
