package client

import (
	"context"
	"io"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// AddSchedule registers a plan, with its dates still unbound, to run on its schedule. The caller fills in
// request.File, Replace and Since. The answer holds the schedule, and any warnings in its Status.
func (c *Client) AddSchedule(ctx context.Context, job *plan.Job, bundle io.WriterTo, request protocol.ScheduleRequest) (protocol.Answer, error) {
	planName, err := c.store(ctx, job, bundle)
	if err != nil {
		return protocol.Answer{}, err
	}
	request.Verb, request.Plan, request.Notify = protocol.AddSchedule, planName, job.Notify
	return c.request(ctx, protocol.ScheduleSubject, request)
}

// Schedules lists the schedules by name. The list is never nil.
func (c *Client) Schedules(ctx context.Context) ([]protocol.Schedule, error) {
	answer, err := c.request(ctx, protocol.ScheduleSubject, protocol.ScheduleRequest{Verb: protocol.ListSchedules})
	return append([]protocol.Schedule{}, answer.Schedules...), err
}

// ChangeSchedule pauses, resumes or removes a schedule, and returns it.
func (c *Client) ChangeSchedule(ctx context.Context, request protocol.ScheduleRequest) (protocol.Schedule, error) {
	answer, err := c.request(ctx, protocol.ScheduleSubject, request)
	if err != nil {
		return protocol.Schedule{}, err
	}
	return answer.Schedules[0], nil
}
