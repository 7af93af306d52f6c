package client

import (
	"context"
	"io"

	"sluice/internal/plan"
	"sluice/internal/wire"
)

// AddSchedule has the coordinator run an unbound plan on its Schedule. The bundle is as for Submit.
// The request gives File, Replace and Since. The answer has the schedule, and in its Status any warnings.
func (c *Client) AddSchedule(ctx context.Context, job *plan.Job, bundle io.WriterTo, request wire.ScheduleRequest) (wire.Answer, error) {
	planName, err := c.store(ctx, job, bundle)
	if err != nil {
		return wire.Answer{}, err
	}
	request.Verb, request.Plan, request.Notify = wire.AddSchedule, planName, job.Notify
	return c.ask(ctx, wire.ScheduleSubject, request)
}

// Schedules lists the schedules by name. The list is never nil.
func (c *Client) Schedules(ctx context.Context) ([]wire.Schedule, error) {
	answer, err := c.ask(ctx, wire.ScheduleSubject, wire.ScheduleRequest{Verb: wire.ListSchedules})
	return append([]wire.Schedule{}, answer.Schedules...), err
}

// ChangeSchedule pauses, resumes or removes a schedule, and returns it.
func (c *Client) ChangeSchedule(ctx context.Context, request wire.ScheduleRequest) (wire.Schedule, error) {
	answer, err := c.ask(ctx, wire.ScheduleSubject, request)
	if err != nil {
		return wire.Schedule{}, err
	}
	return answer.Schedules[0], nil
}
