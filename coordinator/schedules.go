package coordinator

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"sluice/coordinator/cron"
	"sluice/coordinator/notify"
	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func (c *Coordinator) readScheduleRequest(ctx context.Context, message *bus.Message) (question, error) {
	var request protocol.ScheduleRequest
	if err := c.conn.Decode(ctx, message, &request); err != nil {
		return nil, err
	}
	switch request.Verb {
	case protocol.ListSchedules:
		return func(time.Time) func() any { return just(protocol.Answer{Schedules: c.schedules.List()}) }, nil
	case protocol.AddSchedule:
		job, err := blob.LoadPlan(ctx, c.conn.Blobs, request.Plan)
		return func(now time.Time) func() any {
			answer := c.schedules.Add(now, request, job)
			if err := notify.Check(request.Notify); err != nil {
				answer.Status.Warnings = []string{"the coordinator " + err.Error()}
			}
			return just(answer)
		}, err
	default:
		return func(now time.Time) func() any { return just(c.schedules.Change(now, request)) }, nil
	}
}

func (c *Coordinator) fire(ctx context.Context, action cron.Fire) {
	name, job, err := c.bindPlan(ctx, action)
	if err != nil && ctx.Err() == nil {
		c.log.Error().Err(err).Str("schedule", action.Schedule).Time("at", action.At).Msg("could not start a scheduled run")
	}
	c.post(ctx, func(now time.Time) func() {
		c.schedules.Fired(now, action, name, job, err)
		if err != nil {
			return nil
		}
		return func() { c.ledger.setBundle(action.Job, job.Bundle) }
	})
}

func (c *Coordinator) bindPlan(ctx context.Context, action cron.Fire) (name string, job *plan.Job, err error) {
	if job, err = blob.LoadPlan(ctx, c.conn.Blobs, action.Plan); err != nil {
		return "", nil, err
	}
	if job, err = template.Bind(job, action.At); err != nil {
		return "", nil, err
	}
	name, err = blob.SavePlan(ctx, c.conn.Blobs, job)
	return name, job, err
}

func (c *Coordinator) notify(ctx context.Context, action scheduler.Notify) {
	err := notify.Send(ctx, action.To, action.Status)
	if ctx.Err() != nil {
		return // The next coordinator posts it.
	}
	if err != nil {
		c.log.Warn().Str("job", action.Status.ID).Msg(err.Error())
	}
	c.post(ctx, func(now time.Time) func() {
		c.scheduler.Notified(now, action.Status.ID, err)
		return nil
	})
}

func logSchedule(line *zerolog.Event, state *scheduler.ScheduleRecord) {
	if line.Str("schedule", state.Name); state.Removed {
		line.Msg("schedule removed")
		return
	}
	if run := state.Running; run != nil {
		line.Str("job", run.ID).Time("at", run.At)
	}
	line.Bool("paused", state.Paused).Int("queued", len(state.Queue)).Int("skipped", state.Skipped).Msg("schedule changed")
}
