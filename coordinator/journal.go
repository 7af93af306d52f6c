package coordinator

import (
	"context"

	"sluice/internal/bus"
	"sluice/internal/sched"
)

const (
	journalVersion = 1
	// stepsPerEntry bounds how many steps share one write, so that most entries fit in a message.
	stepsPerEntry = 256
)

// An entry is one write to the journal. A coordinator's first has no records, and its position is
// that coordinator's epoch.
type entry struct {
	Version int            `json:"version"`
	Epoch   uint64         `json:"epoch"`
	Records []sched.Record `json:"records,omitempty"`
}

type journal struct {
	stream *bus.Journal
	epoch  uint64
}

// takeOver starts a new epoch, after which no earlier coordinator can write.
func takeOver(ctx context.Context, conn *bus.Conn) (journal, error) {
	stream, err := conn.OpenJournal(ctx)
	if err != nil {
		return journal{}, err
	}
	j := journal{stream, stream.Next()}
	return j, j.write(ctx, nil)
}

func (j journal) write(ctx context.Context, records []sched.Record) error {
	return j.stream.Append(ctx, entry{journalVersion, j.epoch, records})
}

// A step is all that follows from one event.
type step struct {
	sched.Output
	then func()
}

// writeSteps journals steps and then carries them out, in order. Those that come during one write
// share the next. If a write fails the coordinator stops, for it may have been replaced.
func (c *Coordinator) writeSteps(ctx context.Context, journal journal) {
	for {
		steps, records := c.nextSteps(ctx)
		var err error
		if len(records) > 0 {
			err = journal.write(ctx, records)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.err = err
			c.stop()
			return
		}
		for _, s := range steps {
			c.carryOut(ctx, s)
		}
	}
}

// nextSteps waits for a step, and takes with it those that are waiting.
func (c *Coordinator) nextSteps(ctx context.Context) (steps []step, records []sched.Record) {
	for len(steps) == 0 || (len(c.steps) > 0 && len(steps) < stepsPerEntry) {
		select {
		case s := <-c.steps:
			steps, records = append(steps, s), append(records, s.Records...)
		case <-ctx.Done():
			return nil, nil
		}
	}
	return steps, records
}
