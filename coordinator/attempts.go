package coordinator

import (
	"context"
	"time"

	"sluice/internal/protocol"
)

// A local run's attempts are written every second, or less often once they are so many that
// writing them would slow the job.
const (
	attemptsInterval = time.Second
	restPerAttempt   = 250 * time.Microsecond
)

// Attempts lists those of a live job, and none for any other. It spares a caller in this process
// a message that grows with the job.
func (c *Coordinator) Attempts(ctx context.Context, jobID string) []protocol.Attempt {
	answer := make(chan []protocol.Attempt, 1)
	select {
	case c.events <- func(time.Time) func() { answer <- c.scheduler.Attempts(jobID); return nil }:
		return <-answer
	case <-c.stopped:
	case <-ctx.Done():
	}
	return nil
}

// dueAttempts gives the attempts of local runs by job, if it is time to show them to other processes.
func (c *Coordinator) dueAttempts(now time.Time, live []protocol.Status) map[string][]protocol.Attempt {
	if c.options.Lasting || c.options.History == nil || len(live) == 0 || now.Before(c.attemptsDue) {
		return nil
	}
	byJob, count := map[string][]protocol.Attempt{}, 0
	for _, status := range live {
		byJob[status.ID] = c.scheduler.Attempts(status.ID)
		count += len(byJob[status.ID])
	}
	c.attemptsDue = now.Add(max(attemptsInterval, time.Duration(count)*restPerAttempt))
	return byJob
}

func (c *Coordinator) noteAttempts(ctx context.Context, byJob map[string][]protocol.Attempt) {
	for id, attempts := range byJob {
		if c.ledger[id] == nil {
			continue
		}
		if err := c.options.History.PutAttempts(ctx, id, attempts); err != nil {
			c.log.Debug().Err(err).Str("job", id).Msg("could not note a job's attempts in history")
		}
	}
}
