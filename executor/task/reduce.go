package task

import (
	"context"
	"errors"
	"fmt"
	"io"

	"sluice/internal/counter"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/spill"
)

// copiedInput is a reduce's segments of map output, and the memory that they are lent.
type copiedInput struct {
	*copier
	giveBack func()
}

func (c *copiedInput) release() {
	if c != nil {
		c.giveBack()
	}
}

func (r *runningAttempt) runReduce(ctx context.Context) error {
	if r.copied == nil {
		memory, giveBack := r.runner.borrowInboxMemory()
		r.Progress.enter(protocol.PhaseCopying)
		r.copied = &copiedInput{newCopier(r, spill.NewInbox(ctx, string(r.dir), memory)), giveBack}
		if err := r.copied.copyAll(ctx); err != nil {
			return err
		}
		if err := r.restoreReduce(ctx, r.copied.outputs); err != nil {
			return err
		}
	}
	copier := r.copied.copier
	r.stats.add(counter.ShuffleBytes, copier.bytes)
	r.Progress.setInputSize(copier.bytes)

	err := r.withSlot(ctx, func(s *slot) error {
		buffer, err := s.bufferOf(r.runner.slots.share)
		if err != nil {
			return err
		}
		_, err = r.writePart(func(into sink) (int64, error) { return r.runReducer(ctx, copier.inbox, copier.bytes, buffer, into) })
		return err
	})
	if damaged, ok := errors.AsType[*spill.SegmentError](err); ok {
		r.MapLog.ReportFetchFailure(copier.outputs[damaged.Origin], true, damaged.Err)
		return fault.New(fault.LostInput, "%w", err)
	}
	return err
}

// runReducer streams the merge of an inbox that holds size bytes through the reducer.
func (r *runningAttempt) runReducer(ctx context.Context, inbox *spill.Inbox, size int64, buffer *spill.Buffer, into sink) (int64, error) {
	shuffle, err := record.NewShuffle(r.stage, r.Reducers)
	if err != nil {
		return 0, err
	}
	muted := size == 0 && r.stage.Shuffle.DropIdleReducerOutput
	if muted {
		into = func(from plan.Framing) record.Writer { return record.Convert(io.Discard, from, from) }
	}
	config := r.sortConfig(shuffle)
	config.Progress = r.Progress.advance
	var records, keys int64
	written, err := r.runMain(ctx, flow{
		role: "reducer", command: external(r.stage.Shuffle.Reducer), from: shuffle.Stored(), into: into, dropCounters: muted,
		input: func() string { return fmt.Sprintf("partition %d of %d", r.Index, r.Reducers) },
		feed: func(w io.Writer) error {
			return r.throughBuiltins(w, func(w io.Writer) (err error) {
				if hot, ok := record.NewHotKeyCounter(r.stage.Shuffle, shuffle.Stored()); ok && r.Reducers > 1 {
					w = io.MultiWriter(w, hot)
					defer func() { r.stats.setHotKey(hot.HotKey()) }()
				}
				records, keys, err = inbox.Merge(w, buffer, config)
				return err
			})
		},
	})
	r.stats.add(counter.ReduceInputLines, records)
	r.stats.add(counter.ReduceInputKeys, keys)
	if muted {
		written = 0
	}
	return written, err
}
