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
	// heartbeatTimeout allows a few tries before the coordinator declares an executor lost.
	heartbeatTimeout = 3 * time.Second
)

// heartbeatLoop sends heartbeats, one at a time: every second, and immediately when an attempt's state changes or the
// coordinator asks for one.
func (e *Executor) heartbeatLoop(ctx context.Context, nudges <-chan *bus.Message) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	connected, lastReply := true, time.Now()
	for {
		err := e.sendHeartbeat(ctx)
		if err != nil && connected && ctx.Err() == nil {
			e.options.Log.Info().Err(err).Msg("out of touch with the coordinator")
		}
		connected = err == nil
		if connected {
			lastReply = time.Now()
		} else if e.isAbandoned(lastReply) {
			e.markDrained()
		}
		select {
		case <-e.heartbeatNow:
		case <-nudges:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (e *Executor) requestHeartbeat() {
	select {
	case e.heartbeatNow <- struct{}{}:
	default:
	}
}

func (e *Executor) sendHeartbeat(ctx context.Context) error {
	beat := e.heartbeat()
	if ctx.Err() != nil {
		return ctx.Err() // Do not report attempts that the shutdown cancelled as failures.
	}
	timed, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	var reply protocol.HeartbeatReply
	err := e.options.Bus.Request(timed, protocol.HeartbeatSubject, beat, &reply)
	if errors.Is(err, bus.ErrUnsendable) {
		e.replaceOutcomes(beat.Attempts, fault.From(err))
	}
	if err != nil {
		return err
	}
	return e.applyReply(ctx, beat, reply)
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
	if len(e.attempts) > 0 {
		e.lastBusy = time.Now()
	}
	beat.Idle = e.isIdle()
	for _, a := range e.attempts {
		beat.Attempts = append(beat.Attempts, a.report())
	}
	// Take these after the outcomes, so that a fetch failure never arrives later than its attempt's outcome.
	beat.FetchFailures = e.fetchFailures.take()
	for id, st := range e.stages {
		beat.Stages = append(beat.Stages, protocol.StageCursor{StageID: id, Cursor: st.log.length()})
	}
	return beat
}

// leave sends a last heartbeat, so that the coordinator need not wait for a timeout.
func (e *Executor) leave() {
	beat := e.identity()
	beat.Leaving = true
	ctx, cancel := context.WithTimeout(context.Background(), heartbeatTimeout)
	defer cancel()
	if err := e.options.Bus.Request(ctx, protocol.HeartbeatSubject, beat, &protocol.HeartbeatReply{}); err != nil {
		e.options.Log.Info().Err(err).Msg("left without telling the coordinator")
	}
}

// replaceOutcomes handles a heartbeat that could not be sent, such as one that is too large. It replaces the attempts'
// outcomes with a short failure, which can be sent.
func (e *Executor) replaceOutcomes(reports []protocol.AttemptReport, failure *fault.Error) {
	for _, report := range reports {
		if report.Outcome != nil {
			e.attempts[report.ID].outcome.Store(&protocol.AttemptOutcome{Error: failure})
		}
	}
}

func (e *Executor) applyReply(ctx context.Context, sent protocol.Heartbeat, reply protocol.HeartbeatReply) error {
	forget, stop, err := sent.Reconcile(reply, func(id string) bool { return e.attempts[id].progress.Report().Phase == protocol.PhaseRunning })
	if err != nil {
		return err
	}
	e.epoch = reply.Epoch
	for _, id := range forget {
		for _, state := range e.attempts[id].refs {
			state.attempts--
		}
		delete(e.attempts, id)
	}
	for _, id := range stop {
		e.attempts[id].stop()
	}
	for _, assignment := range reply.Start {
		if e.attempts[assignment.ID] == nil {
			e.startAttempt(ctx, assignment)
		}
	}
	for _, page := range reply.Pages {
		e.stage(page.StageID).log.extend(page)
	}
	for _, id := range reply.Release {
		e.release(id)
	}
	if reply.Exit {
		e.markDrained()
	}
	if reply.More {
		e.requestHeartbeat()
	}
	return nil
}
