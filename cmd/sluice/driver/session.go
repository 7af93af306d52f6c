package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// A Session is a connection to a coordinator, local or remote. It can run several jobs at once.
type Session struct {
	driver *Driver
	stderr io.Writer
	client *client.Client
	// local is nil for a cluster.
	local *local.Cluster
	// allocation is nil without --slurm.
	allocation *allocation
	close      func() error
}

// start opens a Session for a job, or for several that differ only in their dates. Run them with the returned context, or
// one derived from it.
func (d *Driver) start(ctx context.Context, job *plan.Job, stderr io.Writer) (context.Context, *Session, error) {
	if err := d.Resolve(); err != nil {
		return nil, nil, err
	}
	s := &Session{driver: d, stderr: stderr}
	if d.Cluster != "" {
		d.AwaitRestart(stderr, d.Quiet)
		ctx, catalog, disconnect, err := d.Open(ctx)
		if err != nil {
			return nil, nil, err
		}
		if nodes, err := catalog.Nodes(ctx); err == nil && !d.Quiet && !slices.ContainsFunc(nodes, acceptsTasks) {
			fmt.Fprintln(stderr, "sluice: the cluster has no executor at the moment; jobs wait for one")
		}
		s.client, s.close = catalog.Cluster, func() error { disconnect(); return nil }
		return ctx, s, nil
	}
	options := d.LocalOptions()
	options.Log, options.ExpireHistory = d.Logger(stderr, zerolog.Disabled), d.ExpireHistory
	if err := s.addHosts(ctx, &options, job); err != nil {
		return nil, nil, err
	}
	local.TuneRuntime(options.Memory)
	cluster, err := local.Start(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	s.client, s.local, s.close = cluster.Client(), cluster, cluster.Close
	return ctx, s, nil
}

func acceptsTasks(node protocol.Node) bool {
	return node.State == protocol.Live || node.State == protocol.Excluded
}

// Run is like Driver.Run, within this Session.
func (s *Session) Run(ctx context.Context, job *plan.Job, files *ship.Bundle) (protocol.Status, error) {
	status, err := s.follow(ctx, job, files)
	return finalStatus(job, status, err)
}

func (s *Session) submit(ctx context.Context, job *plan.Job, files *ship.Bundle) (id string, err error) {
	// Report missing input before submitting. Do not if the job waits for its input, or may be skipped because its
	// output is finished. The listing task checks the input in any case.
	if job.WaitForInput == 0 && job.Output.IfExists != plan.Skip {
		if err := splitter.CheckInputs(ctx, job); err != nil {
			return "", err
		}
	}
	return s.client.Submit(ctx, job, files)
}

// follow submits a job and waits for it to end. A failure of the job is in the status, not the error.
func (s *Session) follow(ctx context.Context, job *plan.Job, files *ship.Bundle) (status protocol.Status, err error) {
	if s.allocation != nil {
		job = s.allocation.prepare(ctx, job)
	}
	id, err := s.submit(ctx, job, files)
	if id == "" {
		return status, err
	}
	if s.local != nil {
		ended := s.local.Admit(ctx, id, job)
		defer func() { status.Warnings = append(status.Warnings, ended()...) }()
	}
	progress := s.driver.NewProgress(s.stderr)
	defer progress.Close()
	update := func(status protocol.Status) {
		progress.Update(status)
		if s.driver.OnStatus != nil {
			s.driver.OnStatus(status)
		}
	}
	if err == nil && s.driver.detach {
		status, err = s.client.AwaitStaged(ctx, id)
	} else if err == nil {
		status, err = s.client.Follow(ctx, id, update)
	}
	if err != nil && ctx.Err() != nil {
		status, err = s.kill(context.WithoutCancel(ctx), id, update)
	}
	if err != nil {
		status.ID, status.Name, status.Output = id, job.Name, job.Output.Location
	}
	return status, ExplainDisconnect(id, err)
}

// kill stops a job and waits for its final status, which shows whether it had already committed.
func (s *Session) kill(ctx context.Context, id string, update func(protocol.Status)) (protocol.Status, error) {
	err := s.client.Kill(ctx, id)
	if err != nil && fault.From(err).Class == fault.Refused {
		return protocol.Status{}, context.Canceled // The coordinator never accepted the job.
	} else if err != nil && !errors.Is(err, client.ErrTooLate) {
		return protocol.Status{}, err
	}
	return s.client.Follow(ctx, id, update)
}

// ExplainDisconnect rewords an Unreachable error to say that the job may still be running.
func ExplainDisconnect(id string, err error) error {
	if err == nil || fault.From(err).Class != fault.Unreachable {
		return err
	}
	return fault.New(fault.Unreachable, "lost touch with job %s, which goes on when the cluster is back: %w", id, err).
		WithNext("sluice wait " + id + ", or sluice kill " + id)
}
