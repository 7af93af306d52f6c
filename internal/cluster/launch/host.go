package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/launch/link"
	"sluice/internal/cluster/launch/peers"
	"sluice/internal/protocol"
	"sluice/internal/storage"
)

// This file is the launching machine's end of one host's link. agent.go is the host's end.

// The operations that a host serves, and then those that the launching machine does.
const (
	startOperation = "start" // It takes a Setup, and returns once the executor has joined.
	stopOperation  = "stop"  // It returns once the host has cleaned up.

	busOperation      = "bus"
	openBlobOperation = "open blob"
	saveBlobOperation = "save blob"
	saveLogOperation  = "save log"
)

const (
	// startTimeout allows for a host whose disks or network file systems are slow.
	startTimeout = 2 * time.Minute
	// busyTries is how often a host is tried while its server turns connections away. The waits add up to about 15 s.
	busyTries = 7
	// userPatience is how long a user may take over a host's questions.
	userPatience = time.Minute
	// stopTimeout is how long a run waits for a host to clean up, unless the host's Patience is longer. Behind ssh, one
	// that takes longer finishes by itself.
	stopTimeout = 10 * time.Second
)

// hostVariables describe a machine, so a host keeps its own even if pass_env names them.
var hostVariables = []string{"PATH", "HOME", "TMPDIR", "CUDA_VISIBLE_DEVICES"}

type logRequest struct {
	Job, Name string
	Text      []byte
}

// runHost starts a host's executor, calls ready once that has joined, and serves it until it ends or ctx does. It returns
// the reason for the end.
func (l *Launcher) runHost(ctx context.Context, host Host, id peers.ID, ready func()) (err error) {
	log := l.Log.With().Str("host", host.Name).Logger()
	var p *process
	waits := &backoff.ExponentialBackOff{InitialInterval: 300 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 5 * time.Second}
	for tries := 1; ; tries++ {
		if p, err = startProcess(host.Command(), nil, log); err != nil {
			return err
		}
		err = l.runProcess(ctx, p, host, id, ready)
		if p.answered.Load() || host.IsBusy == nil || !host.IsBusy(err) || tries == busyTries || endsWithin(ctx, waits.NextBackOff()) {
			break
		}
	}
	if host.Retry == nil || p.answered.Load() {
		return err
	}
	again := host.Retry(err)
	if again == nil {
		return err
	}
	release := l.takeTerminal(ctx)
	if release == nil {
		return err
	}
	defer release()
	if p, err = startProcess(again, l.terminal, log); err != nil {
		return err
	}
	p.onAnswer, host.Patience = release, userPatience
	return l.runProcess(ctx, p, host, id, ready)
}

// runProcess is runHost for one process, which it ends.
func (l *Launcher) runProcess(ctx context.Context, p *process, host Host, id peers.ID, ready func()) error {
	interrupt := context.AfterFunc(ctx, func() { _ = p.Close() })
	err := p.startBinary(host, func() { l.tell("copying this binary to " + host.Name) })
	if interrupt() && err == nil {
		p.stderr.reset() // What the login printed explains nothing that happens later.
		err = l.serveHost(ctx, link.Open(link.Launcher, p, p.stdin), host, id, ready)
	}
	// Waiting is no use if nothing has run on the host, or if it cannot hear.
	timeout := exitTimeout
	if errors.Is(err, link.ErrSilent) || !p.answered.Load() && (ctx.Err() != nil || !errors.Is(err, errEnded)) {
		timeout = 0
	}
	p.end(timeout)
	if errors.Is(err, link.ErrSilent) || p.cmd.ProcessState.ExitCode() == silentExitCode {
		return storage.WithMessage(errCutOff, p.explain(err).Error())
	}
	if p.answered.Load() {
		return afterLogin{p.explain(err)}
	}
	return p.explain(err)
}

// afterLogin is the error of a host on which sh did run.
type afterLogin struct{ error }

func (e afterLogin) Unwrap() error { return e.error }

// errCutOff matches the error of a host that fell silent, or that stopped because this machine did, as during Ctrl-Z.
var errCutOff = errors.New("cut off")

// silentExitCode is the exit code of an error of class fault.Unreachable, which RunAgent returns after a silence.
const silentExitCode = 3

func (l *Launcher) setupFor(host Host, id peers.ID) Setup {
	setup := Setup{
		Name: host.Name, Flags: host.Flags, SharesFiles: host.SharesFiles,
		Token: l.token, ID: id, Alone: len(l.hosts) == 1, Env: map[string]string{},
	}
	for _, name := range l.job.Environment.Pass {
		if value, isSet := os.LookupEnv(name); isSet && !host.HasEnvironment && !slices.Contains(hostVariables, name) {
			setup.Env[name] = value
		}
	}
	return setup
}

func (l *Launcher) serveHost(ctx context.Context, toHost *link.Link, host Host, id peers.ID, ready func()) error {
	var silence error
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		silence = toHost.Serve(l.handlers())
	}()
	defer l.relay.Remove(id)
	l.relay.Add(id, toHost)

	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := toHost.Do(starting, startOperation, l.setupFor(host, id), nil)
	if err == nil {
		ready()
		select {
		case <-closed:
		case <-ctx.Done():
		}
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(stopTimeout, host.Patience))
	defer cancel()
	_ = toHost.Do(stopping, stopOperation, nil, nil) // Closing the link stops the host too.
	toHost.Close()
	<-closed
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("its executor did not start within %s", startTimeout)
	case err == nil, errors.Is(err, link.ErrBrokeOff):
		return cmp.Or(silence, errEnded)
	}
	return err
}

func (l *Launcher) handlers() link.Handlers {
	handlers := link.Handlers{
		busOperation:      l.carryBus,
		openBlobOperation: link.Handle(l.openBlob),
		saveBlobOperation: l.saveBlob,
		saveLogOperation:  link.Handle(l.saveLog),
	}
	maps.Copy(handlers, l.files.Handlers())
	maps.Copy(handlers, l.relay.Handlers())
	return handlers
}

func (l *Launcher) carryBus(_ context.Context, call *link.Call) error {
	conn, err := l.Bus.Pipe()
	if err == nil {
		link.Splice(call, conn)
	}
	return err
}

func (l *Launcher) openBlob(ctx context.Context, name string, call *link.Call) error {
	content, err := l.Blobs.Open(ctx, name)
	if err != nil {
		return err
	}
	_, err = io.Copy(call, content)
	return errors.Join(err, content.Close())
}

// saveBlob names a blob by its content itself, so that a host cannot replace a job's plan.
func (l *Launcher) saveBlob(ctx context.Context, call *link.Call) error {
	content, err := io.ReadAll(call)
	if err == nil {
		_, err = blob.Save(ctx, l.Blobs, content)
	}
	return err
}

func (l *Launcher) saveLog(ctx context.Context, request logRequest, _ *link.Call) error {
	if _, isLog := protocol.ParseLogName(request.Name); !isLog || uuid.Validate(request.Job) != nil {
		return fmt.Errorf("%q of job %q is not the name of a log", request.Name, request.Job)
	}
	folder := filepath.Join(l.LogDir, request.Job)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return blob.Folder(folder).Put(ctx, request.Name, bytes.NewReader(request.Text))
}
