package daemon

import (
	"cmp"
	"context"
	"errors"

	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/internal/pause"
)

// runExternal leads whenever it holds the lease, and is a standby in between.
func (l *leader) runExternal(ctx context.Context) error {
	endpoint, err := l.config.Endpoint(l.config.NATS, l.token, l.log)
	if err != nil {
		return err
	}
	conn, err := bus.Await(ctx, endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !conn.RequiresAuth() {
		open := fault.New(fault.Refused, "the NATS at --nats lets anyone in, and whoever reaches it could run commands on the executors")
		open.Next = `add authorization { token: "the cluster's token" } to its configuration`
		return open
	}
	ctx = l.attach(ctx, conn)
	for told := ""; ; {
		err := l.serveTerm(ctx, conn)
		if ctx.Err() != nil || fault.From(err).Class == fault.Refused {
			return cmp.Or(ctx.Err(), err)
		}
		if errors.Is(err, bus.ErrReplaced) || err.Error() != told {
			told = err.Error()
			l.log.Warn().Err(err).Msg("not in charge")
		}
		if err := pause.For(ctx, retryWait); err != nil {
			return err
		}
	}
}

var errLeaseLost = errors.New("the lease ran out")

// serveTerm waits for the lease, and leads until it is lost. It always ends with an error.
func (l *leader) serveTerm(ctx context.Context, conn *bus.Conn) error {
	if err := conn.CheckServer(); err != nil {
		return err
	}
	if err := conn.Streams.Provision(ctx, l.config.Replicas); err != nil {
		return err
	}
	lease, err := conn.OpenLease(ctx, cmp.Or(l.config.Lease, defaultLease), l.config.Replicas)
	if err != nil {
		return err
	}
	if err := lease.Acquire(ctx, func() { l.log.Info().Msg("standing by") }); err != nil {
		return err
	}
	defer lease.Release()

	// The lease is kept until the coordinator has closed, which may take as long as a commit.
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	term, endTerm := context.WithCancel(ctx)
	kept := make(chan struct{})
	go func() {
		defer close(kept)
		defer endTerm()
		lease.Keep(keeping)
	}()
	err = l.lead(term, conn, lease.Held)
	stopKeeping()
	<-kept
	if err == nil || errors.Is(err, context.Canceled) {
		return errLeaseLost
	}
	return err
}
