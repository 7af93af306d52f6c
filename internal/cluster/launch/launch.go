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
	"errors"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/launch/files"
	"sluice/internal/cluster/launch/peers"
	"sluice/internal/data/input/unpack"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// signalDelay separates a run that loses all its hosts from one that is interrupted: a batch system signals the
// hosts and this process at about the same moment.
const signalDelay = 250 * time.Millisecond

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
	// IsBusy, if set, reports whether such a failure means that a server turned the connection away for the moment.
	IsBusy func(failure error) bool
	// Reconnects makes a host that is cut off be started again, for as long as the run lasts.
	Reconnects bool
	// Flags are settings for the executor, each as --name=value. They override the host's own.
	Flags []string
	// Patience is how long the host may take to answer at first. Zero means 30 s.
	Patience time.Duration
	// SharesFiles lets the host use a path by itself wherever that proves to be the same file as on this machine.
	SharesFiles bool
	// HasEnvironment is set if Command passes on this process's environment, so that pass_env need not be sent.
	HasEnvironment bool
	// Advice says what to try if Command does not get as far as sh.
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
	// reconnecting is set during the first try to start a host again. Until that has failed, no job fails for lack of it.
	reconnecting bool
}

func (h *hostState) isAlive() bool    { return h.failure == nil || h.reconnecting }
func (h *hostState) isStarting() bool { return !h.ready && h.failure == nil || h.reconnecting }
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
		l.workers.Go(func() { l.keepHost(running, host, peers.ID(index)) })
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

// endsWithin waits at most the given time for ctx to end, and reports whether it did.
func endsWithin(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return true
	case <-time.After(wait):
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
	// This is under the lock, so that the coordinator hears of changes in their order.
	l.Coordinator.ExpectExecutors(ctx, slices.ContainsFunc(l.hosts, (*hostState).isStarting) || !slices.ContainsFunc(l.hosts, (*hostState).isWorking))
	l.mu.Unlock()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// keepHost runs a host until ctx ends or the host is given up.
func (l *Launcher) keepHost(ctx context.Context, host *hostState, id peers.ID) {
	const reconnectPatience = 10 * time.Second
	waits := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Second, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: time.Minute}
	var lost error // It says why the host was last lost.
	for settings := host.Host; ; settings.Patience = reconnectPatience {
		wasReady := false
		err := l.runHost(ctx, settings, id, func() {
			wasReady = true
			l.update(ctx, func() { host.ready, host.failure, host.reconnecting = true, nil, false })
		})
		if ctx.Err() != nil {
			return
		}
		if wasReady || lost == nil {
			// An executor that died or was stopped is not started again, since someone may have meant that.
			again := wasReady && host.Reconnects && errors.Is(err, errCutOff)
			l.hostEnded(ctx, host, err, again)
			if !again {
				return
			}
			lost = err
			waits.Reset()
			continue
		}
		l.hostEnded(ctx, host, lost, false)
		needsUser := host.Retry != nil && host.Retry(err) != nil // Repeated failures to log in may lock an account.
		if needsUser || endsWithin(ctx, waits.NextBackOff()) {
			return
		}
	}
}

func (l *Launcher) hostEnded(ctx context.Context, host *hostState, failure error, reconnecting bool) {
	l.Log.Warn().Str("host", host.Name).Err(failure).Msg("a host has ended")
	var jobs map[string]context.Context
	l.update(ctx, func() { host.failure, host.reconnecting, jobs = failure, reconnecting, maps.Clone(l.jobs) })
	// Report first: without its last executor, a job would fail for a need that none meets.
	for id, submitter := range jobs {
		l.report(ctx, submitter, id)
	}
	l.Coordinator.ExecutorGone(ctx, host.Name, "was lost: "+failure.Error())
}

// Close stops the executors, and waits for them to clean up.
func (l *Launcher) Close() {
	l.stop()
	l.workers.Wait()
}
