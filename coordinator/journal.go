package coordinator

import (
	"context"
	"encoding/json"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/bus"
)

const (
	journalVersion = 1
	// stepsPerEntry bounds how many steps share one write, so that most entries fit in a message.
	stepsPerEntry = 256
	// leastTrim is how many bytes of entries a snapshot must replace to be worth its cost.
	leastTrim = 256 << 10
)

// An entry is one write to the journal. A coordinator's first has no records.
type entry struct {
	Version int                       `json:"version"`
	Epoch   uint64                    `json:"epoch"`
	Records []scheduler.JournalRecord `json:"records,omitempty"`
}

// A journal is trimmed by writing a snapshot and deleting all before it. That is done when the
// entries since the last snapshot outweigh it, so a restart reads about twice the live state at
// most, however long the cluster or any job has run.
type journal struct {
	stream *bus.Journal
	epoch  uint64
	// snapshotBytes is the size of the last snapshot, and laterBytes that of all entries since.
	snapshotBytes, laterBytes int
	// trimming says that a snapshot has been asked for.
	trimming bool
}

func (j *journal) write(ctx context.Context, records []scheduler.JournalRecord) error {
	data, err := json.Marshal(entry{journalVersion, j.epoch, records})
	if err != nil {
		return err
	}
	j.count(records, len(data))
	return j.stream.Append(ctx, json.RawMessage(data))
}

func (j *journal) count(records []scheduler.JournalRecord, bytes int) {
	if isSnapshot(records) {
		j.snapshotBytes, j.laterBytes = bytes, 0
	} else {
		j.laterBytes += bytes
	}
}

func isSnapshot(records []scheduler.JournalRecord) bool {
	return len(records) > 0 && records[0].Kind == scheduler.Snapshotted
}

// A step is all that follows from one event.
type step struct {
	scheduler.Effects
	then func()
	// snapshot stands for this step and all before it.
	snapshot []scheduler.JournalRecord
}

// writeSteps journals steps and then carries them out, in order. Those that come during one write
// share the next. If a write fails the coordinator stops, for it may have been replaced.
func (c *Coordinator) writeSteps(ctx context.Context) {
	for ctx.Err() == nil {
		if err := c.writeNext(ctx); err != nil && ctx.Err() == nil {
			c.err = err
			c.stop()
		}
	}
}

func (c *Coordinator) writeNext(ctx context.Context) error {
	steps, records := c.nextSteps(ctx)
	if len(records) > 0 {
		if err := c.journal.write(ctx, records); err != nil {
			return err
		}
	}
	if c.options.InCharge != nil && !c.options.InCharge() {
		return bus.ErrReplaced
	}
	for _, s := range steps {
		if ctx.Err() != nil {
			return nil
		}
		c.carryOut(ctx, s)
		if s.snapshot != nil {
			return c.trim(ctx, s.snapshot)
		}
	}
	if j := c.journal; c.options.Lasting && !j.trimming && j.laterBytes > max(leastTrim, j.snapshotBytes) {
		j.trimming = true
		c.snapshotWanted <- struct{}{}
	}
	return nil
}

// nextSteps waits for a step, and takes with it those that are waiting, up to a snapshot.
func (c *Coordinator) nextSteps(ctx context.Context) (steps []step, records []scheduler.JournalRecord) {
	for len(steps) == 0 || (len(c.steps) > 0 && len(steps) < stepsPerEntry && steps[len(steps)-1].snapshot == nil) {
		select {
		case s := <-c.steps:
			steps, records = append(steps, s), append(records, s.Records...)
		case <-ctx.Done():
			return nil, nil
		}
	}
	return steps, records
}

// takeSnapshot runs on the scheduler's goroutine.
func (c *Coordinator) takeSnapshot(ctx context.Context) {
	select {
	case c.steps <- step{Effects: c.schedules.Drain(time.Now()), snapshot: c.schedules.Snapshot(time.Now())}:
	case <-ctx.Done():
	}
}

// trim comes after the earlier steps are carried out, so the jobs that they ended are in history.
func (c *Coordinator) trim(ctx context.Context, snapshot []scheduler.JournalRecord) error {
	if err := c.journal.write(ctx, snapshot); err != nil {
		return err
	}
	c.journal.trimming = false
	c.log.Debug().Int("bytes", c.journal.snapshotBytes).Msg("trimmed the journal")
	return c.journal.stream.Trim(ctx)
}
