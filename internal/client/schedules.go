package client

import (
	"context"
	"io"
	"time"

	"sluice/internal/plan"
	"sluice/internal/wire"
)

// AddSchedule has the coordinator run an unbound plan on its Schedule. The bundle is as for Submit.
// The answer has the schedule, and in its Status any warnings.
func (c *Client) AddSchedule(ctx context.Context, job *plan.Job, bundle io.WriterTo, since time.Time) (wire.Answer, error) {
	planName, err := c.store(ctx, job, bundle)
	if err != nil {
		return wire.Answer{}, err
	}
	return c.ask(ctx, wire.ScheduleSubject, wire.ScheduleRequest{Verb: wire.AddSchedule, Plan: planName, Notify: job.Notify, Since: since})
}

// Schedules lists the schedules by name. The list is never nil.
func (c *Client) Schedules(ctx context.Context) ([]wire.Schedule, error) {
	answer, err := c.ask(ctx, wire.ScheduleSubject, wire.ScheduleRequest{Verb: wire.ListSchedules})
	return append([]wire.Schedule{}, answer.Schedules...), err
}

// ChangeSchedule pauses, resumes or removes a schedule, and returns it.
func (c *Client) ChangeSchedule(ctx context.Context, verb wire.ScheduleVerb, name string) (wire.Schedule, error) {
	answer, err := c.ask(ctx, wire.ScheduleSubject, wire.ScheduleRequest{Verb: verb, Name: name})
	if err != nil {
		return wire.Schedule{}, err
	}
	return answer.Schedules[0], nil
}
