package executor

import (
	"context"
	"errors"
	"time"

	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

const (
	heartbeatInterval = time.Second
	// heartbeatTimeout leaves room for a few tries before the coordinator gives an executor up.
	heartbeatTimeout = 3 * time.Second
)

// run sends heartbeats, one at a time: every second, and at once on any change or nudge.
func (e *Executor) run(ctx context.Context, nudges <-chan *bus.Message) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	inTouch := true
	for {
		err := e.beat(ctx)
		if err != nil && inTouch && ctx.Err() == nil {
			e.options.Log.Info().Err(err).Msg("out of touch with the coordinator")
		}
		inTouch = err == nil
		select {
		case <-e.wake:
		case <-nudges:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (e *Executor) beatSoon() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

func (e *Executor) beat(ctx context.Context) error {
	beat := e.heartbeat()
	if ctx.Err() != nil {
		return ctx.Err() // Attempts that the shutdown cut short have not failed.
	}
	timed, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	var orders protocol.HeartbeatReply
	err := e.options.Bus.Request(timed, protocol.HeartbeatSubject, beat, &orders)
	switch {
	case errors.Is(err, bus.ErrUnsendable):
		e.replaceOutcomes(beat.Attempts, fault.From(err))
		return err
	case err != nil:
		return err
	case orders.Refusal != "":
		return errors.New(orders.Refusal)
	case orders.Epoch < e.epoch:
		return errors.New("a coordinator that has been replaced answered")
	}
	e.epoch = orders.Epoch
	e.forgetReported(beat.Attempts)
	e.obey(ctx, orders)
	return nil
}

func (e *Executor) identity() protocol.Heartbeat {
	e.sequence++
	return protocol.Heartbeat{
		Executor: e.options.Name, Incarnation: e.incarnation, Sequence: e.sequence, Epoch: e.epoch,
		Machine: e.machine,
	}
}

func (e *Executor) heartbeat() protocol.Heartbeat {
	beat := e.identity()
	for _, a := range e.attempts {
		beat.Attempts = append(beat.Attempts, a.report())
	}
	// Taken after the outcomes, so that no outcome overtakes a complaint of its attempt.
	beat.FetchFailures = e.complaints.take()
	for id, st := range e.stages {
		beat.Stages = append(beat.Stages, protocol.StageCursor{StageID: id, Cursor: st.log.length()})
	}
	return beat
}

// leave spares the coordinator the wait for this executor's silence, if the message arrives.
func (e *Executor) leave() {
	beat := e.identity()
	beat.Leaving = true
	ctx, cancel := context.WithTimeout(context.Background(), heartbeatTimeout)
	defer cancel()
	if err := e.options.Bus.Request(ctx, protocol.HeartbeatSubject, beat, &protocol.HeartbeatReply{}); err != nil {
		e.options.Log.Info().Err(err).Msg("left without telling the coordinator")
	}
}

// replaceOutcomes turns outcomes that could not be sent into failures, which can be.
func (e *Executor) replaceOutcomes(reports []protocol.AttemptReport, failure *fault.Error) {
	for _, report := range reports {
		if report.Outcome != nil {
			e.attempts[report.ID].outcome.Store(&protocol.AttemptOutcome{Error: failure})
		}
	}
}

// forgetReported drops the attempts whose outcomes the coordinator now has.
func (e *Executor) forgetReported(reports []protocol.AttemptReport) {
	for _, report := range reports {
		if report.Outcome != nil {
			for _, holder := range e.attempts[report.ID].holders {
				holder.attempts--
			}
			delete(e.attempts, report.ID)
		}
	}
}

func (e *Executor) obey(ctx context.Context, orders protocol.HeartbeatReply) {
	wanted := make(map[string]bool, len(orders.Keep)+len(orders.Start))
	for _, id := range orders.Keep {
		wanted[id] = true
	}
	for _, assignment := range orders.Start {
		wanted[assignment.ID] = true
		e.startAttempt(ctx, assignment)
	}
	for id, a := range e.attempts {
		if !wanted[id] {
			a.stop()
		}
	}
	for _, id := range orders.Recall {
		if a := e.attempts[id]; a != nil && a.progress.Report().Phase != protocol.PhaseRunning {
			a.stop()
		}
	}
	for _, page := range orders.Pages {
		e.stage(page.StageID).log.extend(page)
	}
	for _, id := range orders.Release {
		e.release(id)
	}
	if orders.Exit {
		e.retire()
	}
	if orders.More {
		e.beatSoon()
	}
}
