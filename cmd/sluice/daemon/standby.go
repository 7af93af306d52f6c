package daemon

import (
	"cmp"
	"context"
	"errors"

	"github.com/cenkalti/backoff/v5"

	"sluice/coordinator/journal"
	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
)

// runExternal uses the user's own NATS. It leads while it holds the lease, and is a standby otherwise.
func (d *coordinatorDaemon) runExternal(ctx context.Context) error {
	endpoint, err := d.config.Endpoint(d.config.NATS, d.token, d.log)
	if err != nil {
		return err
	}
	endpoint.External = true
	conn, err := bus.Await(ctx, endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !conn.RequiresAuth() {
		return fault.New(fault.Refused, "the NATS at --nats lets anyone in, and whoever reaches it could run commands on the executors").
			WithNext(`add authorization { token: "the cluster's token" } to its configuration`)
	}
	ctx = d.attach(ctx, conn)
	lastLogged := ""
	_, err = backoff.Retry(ctx, func() (any, error) {
		err := d.serveTerm(ctx, conn)
		if ctx.Err() != nil || fault.From(err).Class == fault.Refused {
			return nil, backoff.Permanent(cmp.Or(ctx.Err(), err))
		}
		if errors.Is(err, journal.ErrReplaced) || err.Error() != lastLogged {
			lastLogged = err.Error()
			d.log.Warn().Err(err).Msg("not in charge")
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryWait)), backoff.WithMaxElapsedTime(0))
	return err
}

var errLeaseLost = errors.New("the lease ran out")

// serveTerm waits for the lease and leads until it loses it. It always returns an error.
func (d *coordinatorDaemon) serveTerm(ctx context.Context, conn *bus.Conn) error {
	if err := conn.CheckServer(); err != nil {
		return err
	}
	if err := conn.Streams.Provision(ctx, d.config.Replicas); err != nil {
		return err
	}
	lease, err := journal.OpenLease(ctx, conn.Streams, cmp.Or(d.config.Lease, defaultLease), d.config.Replicas)
	if err != nil {
		return err
	}
	if err := lease.Acquire(ctx, func() { d.log.Info().Msg("standing by") }); err != nil {
		return err
	}
	defer lease.Release()

	// Keep renewing the lease until the coordinator has closed, which may have to wait for a commit.
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	term, endTerm := context.WithCancel(ctx)
	kept := make(chan struct{})
	go func() {
		defer close(kept)
		defer endTerm()
		lease.Keep(keeping)
	}()
	err = d.lead(term, conn, lease.Held)
	stopKeeping()
	<-kept
	if err == nil || errors.Is(err, context.Canceled) {
		return errLeaseLost
	}
	return err
}
