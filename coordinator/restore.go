package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"sluice/coordinator/cron"
	"sluice/coordinator/scheduler"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// restore takes the journal over, and makes a scheduler of what it holds.
func (c *Coordinator) restore(ctx context.Context) error {
	journal, records, err := takeOver(ctx, c.conn, c.options.Lasting)
	if err != nil {
		return err
	}
	c.journal, c.outputs.epoch, c.outputs.lasting = journal, journal.epoch, c.options.Lasting
	c.scheduler = scheduler.New(scheduler.Config{Epoch: journal.epoch, LostAfter: cmp.Or(c.options.LostAfter, defaultLostAfter)})
	c.schedules = cron.NewTable(c.scheduler)
	if len(records) == 0 {
		return nil
	}
	plans := map[string]*plan.Job{}
	for _, name := range append(scheduler.Plans(records), cron.Plans(records)...) {
		job, err := blob.LoadPlan(ctx, c.conn.Blobs, name)
		if err == nil {
			plans[name] = job
		} else if ctx.Err() != nil || fault.From(err).Class == fault.Unreachable {
			return err
		} else {
			c.log.Error().Err(err).Msg("a job cannot be resumed")
		}
	}
	if err := c.restoreLedger(ctx, records, plans); err != nil {
		return err
	}
	return errors.Join(c.scheduler.Restore(time.Now(), records, plans), c.schedules.Restore(records, plans))
}

// restoreLedger adds to the journal's facts the samples that only history has.
func (c *Coordinator) restoreLedger(ctx context.Context, records []scheduler.JournalRecord, plans map[string]*plan.Job) error {
	for _, record := range records {
		c.ledger.enter(record)
	}
	for id, page := range c.ledger {
		if job := plans[page.Plan]; job != nil {
			page.Bundle = job.Bundle
		}
		if c.options.History == nil {
			continue
		}
		past, err := c.options.History.Job(ctx, id)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.log.Warn().Err(err).Msg("could not read a job's history")
		}
		page.Samples, page.archived = past.Samples, past.Status.State.Ended()
	}
	return nil
}

// takeOver reads the journal from its last snapshot on, and starts a new epoch, after which no
// earlier coordinator can write. It fails if one has written meanwhile.
func takeOver(ctx context.Context, conn *bus.Conn, lasting bool) (*journal, []scheduler.JournalRecord, error) {
	stream, err := conn.OpenJournal(ctx)
	if err != nil {
		return nil, nil, err
	}
	j := &journal{stream: stream}
	records, err := j.read(ctx, conn)
	if err != nil {
		return nil, nil, err
	}
	// Executors refuse a lower epoch than they have seen, which may be of a journal that was deleted.
	if j.epoch++; lasting {
		j.epoch = max(j.epoch, uint64(time.Now().UnixMilli()))
	}
	return j, records, j.write(ctx, nil)
}

func (j *journal) read(ctx context.Context, conn *bus.Conn) ([]scheduler.JournalRecord, error) {
	var entries [][]scheduler.JournalRecord
	whole := j.stream.Whole()
	for message, err := range j.stream.Backward(ctx) {
		var data json.RawMessage
		if err == nil {
			err = conn.Decode(ctx, message, &data)
		}
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		var e entry
		if err := json.Unmarshal(data, &e); e.Version != journalVersion {
			return nil, fault.OtherVersion(fault.Refused, "the journal", e.Version, journalVersion)
		} else if err != nil {
			return nil, fault.New(fault.Refused, "the journal is damaged: %w", err)
		}
		entries, j.epoch = append(entries, e.Records), max(j.epoch, e.Epoch)
		if isSnapshot(e.Records) {
			j.snapshotBytes, whole = len(data), true
			break
		}
		j.laterBytes += len(data)
	}
	if !whole {
		return nil, fault.New(fault.Refused, "the journal is damaged: its first entries are missing")
	}
	slices.Reverse(entries)
	return slices.Concat(entries...), nil
}
