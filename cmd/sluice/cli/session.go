package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/rs/zerolog"

	"sluice/cmd/sluice/local"
	"sluice/internal/cluster/client"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/frontend/ship"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	historyFolder = "history"
)

// A Session is the way to a coordinator, in this process or a cluster's. It can run several jobs at once.
type Session struct {
	engine *Engine
	stderr io.Writer
	client *client.Client
	// local is nil for a cluster.
	local *local.Cluster
	close func() error
}

// Start starts a Session. Its jobs must be given the context that it returns, or one made from it.
func (e *Engine) Start(ctx context.Context, stderr io.Writer) (context.Context, *Session, error) {
	if err := e.Resolve(); err != nil {
		return nil, nil, err
	}
	s := &Session{engine: e, stderr: stderr}
	if e.Cluster != "" {
		ctx, catalog, closeIt, err := e.Open(ctx)
		if err != nil {
			return nil, nil, err
		}
		if nodes, err := catalog.Nodes(ctx); err == nil && !e.Quiet && !slices.ContainsFunc(nodes, takesWork) {
			fmt.Fprintln(stderr, "sluice: the cluster has no executor at the moment; jobs wait for one")
		}
		s.client, s.close = catalog.Cluster, func() error { closeIt(); return nil }
		return ctx, s, nil
	}
	FitRuntime(e.Machine().Memory)
	cluster, err := local.Start(ctx, local.Options{
		Slots: e.Slots, Memory: e.Memory, Scratch: e.Scratch, History: StateFolder(historyFolder), Keep: e.Keep, Log: e.Logger(stderr, zerolog.Disabled),
		Cache: CacheFolder(), CacheSize: e.CacheSize, Virtualenvs: VirtualenvFolder(), SecretFiles: e.Machine().SecretFiles,
	})
	if err != nil {
		return nil, nil, err
	}
	s.client, s.local, s.close = cluster.Client(), cluster, cluster.Close
	return ctx, s, nil
}

func takesWork(node protocol.Node) bool {
	return node.State == protocol.Live || node.State == protocol.Excluded
}

// Close ends the Session. A cluster's jobs go on.
func (s *Session) Close() error { return s.close() }

// FitRuntime suits Go's runtime to a process that runs tasks. It keeps the heap within what the sort
// buffers, which are mapped outside it, leave of the engine's memory. Below that bound,
// collecting often would only cost time.
func FitRuntime(memory int64) {
	// A task feeds, drains and spills at once, beside its command. With a thread for each, none
	// waits for another that the kernel has set aside.
	const threadsPerCore, runtimeBytes = 4, 32 << 20
	cores, _ := local.Resources(0, 0)
	runtime.GOMAXPROCS(threadsPerCore * cores)
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetMemoryLimit(runtimeBytes + memory/4)
		debug.SetGCPercent(300)
	}
}

// Run is as the Engine's.
func (s *Session) Run(ctx context.Context, job *plan.Job, files *ship.Bundle) (protocol.Status, error) {
	status, err := s.follow(ctx, job, files)
	return conclude(job, status, err)
}

func (s *Session) submit(ctx context.Context, job *plan.Job, files *ship.Bundle) (id string, err error) {
	// A finished job is skipped even if its input has since gone. Listing repeats this check.
	if job.Output.IfExists != plan.Skip {
		if err := splitter.CheckInputs(ctx, job); err != nil {
			return "", err
		}
	}
	return s.client.Submit(ctx, job, files)
}

// follow submits a job and waits for its end. How it ended is in the status, not the error.
func (s *Session) follow(ctx context.Context, job *plan.Job, files *ship.Bundle) (status protocol.Status, err error) {
	id, err := s.submit(ctx, job, files)
	if id == "" {
		return status, err
	}
	progress := s.engine.NewProgress(s.stderr)
	defer progress.Close()
	update := func(status protocol.Status) {
		progress.Update(status)
		if s.engine.Watch != nil {
			s.engine.Watch(status)
		}
	}
	if err == nil {
		status, err = s.client.Follow(ctx, id, update)
	}
	if err != nil && ctx.Err() != nil {
		status, err = s.kill(context.WithoutCancel(ctx), id, update)
	}
	if err != nil {
		status.ID, status.Name, status.Output = id, job.Name, job.Output.Location
	}
	return status, LostTouch(id, err)
}

// kill waits for the job's own end, which alone says whether the kill came in time.
func (s *Session) kill(ctx context.Context, id string, update func(protocol.Status)) (protocol.Status, error) {
	err := s.client.Kill(ctx, id)
	if err != nil && fault.From(err).Class == fault.Refused {
		return protocol.Status{}, context.Canceled // It was interrupted before it was accepted.
	} else if err != nil && !errors.Is(err, client.ErrTooLate) {
		return protocol.Status{}, err
	}
	return s.client.Follow(ctx, id, update)
}

// LostTouch adds to an error from following a job that the job may not have ended.
func LostTouch(id string, err error) error {
	if err == nil || fault.From(err).Class != fault.Unreachable {
		return err
	}
	failure := fault.New(fault.Unreachable, "lost touch with job %s, which goes on when the cluster is back: %w", id, err)
	failure.Next = "sluice wait " + id + ", or sluice kill " + id
	return failure
}
