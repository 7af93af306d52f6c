package coordinator

import (
	"context"

	"sluice/coordinator/journal"
	"sluice/coordinator/scheduler"
)

// maxBatch bounds how many transitions share one journal write, so that most entries fit in a message.
const maxBatch = 256

// A Journal stores the scheduler's records. Package journal has the implementations, and describes the methods.
type Journal interface {
	Recover(ctx context.Context) (epoch uint64, records []scheduler.JournalRecord, err error)
	Append(ctx context.Context, records []scheduler.JournalRecord) error
	WantsSnapshot() bool
	Compact(ctx context.Context, snapshot []scheduler.JournalRecord) error
}

// A transition is everything that follows from one event.
type transition struct {
	scheduler.Effects
	// then runs after the actions.
	then func()
	// snapshot, if set, replaces the records of this transition and all earlier ones.
	snapshot []scheduler.JournalRecord
}

// runTransitions journals transitions and then runs their actions, in order. Those that arrive during one write share
// the next. If a write fails, the coordinator stops, because it may have been replaced.
func (c *Coordinator) runTransitions(ctx context.Context) {
	for ctx.Err() == nil {
		if err := c.runBatch(ctx); err != nil && ctx.Err() == nil {
			c.err = err
			c.stop()
		}
	}
}

func (c *Coordinator) runBatch(ctx context.Context) error {
	batch, records := c.nextBatch(ctx)
	if len(records) > 0 {
		if err := c.Journal.Append(ctx, records); err != nil {
			return err
		}
	}
	if c.InCharge != nil && !c.InCharge() {
		return journal.ErrReplaced
	}
	for _, t := range batch {
		if ctx.Err() != nil {
			return nil
		}
		c.runActions(ctx, t)
		if t.snapshot != nil { // Compacting is safe now, because the jobs that ended before the snapshot have been written to the history.
			c.compacting = false
			c.Log.Debug().Msg("trimming the journal")
			return c.Journal.Compact(ctx, t.snapshot)
		}
	}
	if !c.compacting && c.Journal.WantsSnapshot() {
		c.compacting = true
		c.snapshotWanted <- struct{}{}
	}
	return nil
}

// nextBatch waits for a transition, and adds any others that are waiting, up to the first snapshot.
func (c *Coordinator) nextBatch(ctx context.Context) (batch []transition, records []scheduler.JournalRecord) {
	for len(batch) == 0 || (len(c.transitions) > 0 && len(batch) < maxBatch && batch[len(batch)-1].snapshot == nil) {
		select {
		case t := <-c.transitions:
			batch, records = append(batch, t), append(records, t.Records...)
		case <-ctx.Done():
			return nil, nil
		}
	}
	return batch, records
}
