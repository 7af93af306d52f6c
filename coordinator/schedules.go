package coordinator

import (
	"context"
	"time"

	"sluice/coordinator/cron"
	"sluice/coordinator/notify"
	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func (c *Coordinator) readScheduleRequest(ctx context.Context, message *bus.Message) (handler, error) {
	var request protocol.ScheduleRequest
	if err := c.Bus.Decode(ctx, message, &request); err != nil {
		return nil, err
	}
	switch request.Verb {
	case protocol.ListSchedules:
		return func(time.Time) func() any { return just(protocol.Answer{Schedules: c.schedules.List()}) }, nil
	case protocol.AddSchedule:
		job, err := blob.LoadPlan(ctx, c.Bus.Blobs, request.Plan)
		return func(now time.Time) func() any {
			if failure := protocol.CheckPool(job, c.Pools); failure != nil {
				return just(protocol.Answer{Error: failure})
			}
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
		c.Log.Error().Err(err).Str("schedule", action.Schedule).Time("at", action.At).Msg("could not start a scheduled run")
	}
	c.report(ctx, func(now time.Time) { c.schedules.Fired(now, action, name, job, err) })
}

func (c *Coordinator) bindPlan(ctx context.Context, action cron.Fire) (name string, job *plan.Job, err error) {
	job, err = blob.LoadPlan(ctx, c.Bus.Blobs, action.Plan)
	if err == nil {
		job, err = template.Bind(job, action.At)
	}
	if err != nil {
		return "", nil, err
	}
	if job.Schedule != nil && job.Schedule.OnInput {
		job.MakeContinuous()
	}
	job.Resume = action.Retry > 0 && !job.Unobserved
	if job.ResumeCommand != "" {
		job.ResumeCommand += " --at " + job.RunTime.Format(time.RFC3339)
	}
	name, err = blob.SavePlan(ctx, c.Bus.Blobs, job)
	return name, job, err
}

func (c *Coordinator) notify(ctx context.Context, action scheduler.Notify) {
	err := notify.Send(ctx, action.To, action.Status)
	if ctx.Err() != nil {
		return // The next coordinator sends it.
	}
	if err != nil {
		c.Log.Warn().Str("job", action.Status.ID).Msg(err.Error())
	}
	c.report(ctx, func(now time.Time) { c.scheduler.Notified(now, action.Status.ID, err) })
}
