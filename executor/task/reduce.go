package task

import (
	"context"
	"errors"
	"fmt"
	"io"

	"sluice/executor/assignment"
	"sluice/fetch"
	"sluice/fetch/copier"
	"sluice/internal/counter"
	"sluice/internal/data/record"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/spill"
)

// reduceInput is the map output that a reduce has copied.
type reduceInput struct {
	inbox *spill.Inbox
	// outputs are where the segments came from, by map number.
	outputs []copier.MapOutput
	bytes   int64
	// release returns the inbox's memory to the Runner.
	release func()
}

// copyMapOutput is the copy phase of a reduce.
func (r *runningAttempt) copyMapOutput(ctx context.Context) (err error) {
	r.Progress.enter(protocol.PhaseCopying)
	memory, release := r.runner.reserveInboxMemory()
	in := &reduceInput{inbox: spill.NewInbox(ctx, string(r.dir), memory), release: release}
	r.copied = in
	in.outputs, in.bytes, err = copier.Run(ctx, copier.Config{
		Client: r.runner.client, MapLog: r.MapLog, Maps: r.Maps, Partition: r.Index, Progress: r.Progress.advance,
		Receive: func(output copier.MapOutput, segment fetch.Segment, fill func(io.Writer) error) error {
			return in.inbox.Receive(spill.Segment{Origin: output.Map, Size: segment.Size, Widest: segment.Widest}, fill)
		},
		LocalAddress: r.runner.options.Address,
		AddLocal: func(output copier.MapOutput) (int64, error) {
			segment, err := r.runner.locate(output.ID, r.Index)
			if err == nil {
				segment.Origin = output.Map
				in.inbox.Refer(segment)
			}
			return segment.Size, err
		},
	})
	return err
}

// restoredReduce is not a failure. It is returned as an error to end a reduce early, because the checkpoint already
// has the result.
type restoredReduce struct{ protocol.TaskResult }

func (*restoredReduce) Error() string { return "the task's result was restored" }

func (r *runningAttempt) runReduce(ctx context.Context) error {
	if r.copied == nil { // If the reducer is being restarted, the map output has already been copied.
		if err := r.copyMapOutput(ctx); err != nil {
			return err
		}
		if result, ok := r.reuse.RestoreReduce(ctx, r.copied.outputs); ok {
			return &restoredReduce{result}
		}
	}
	in := r.copied
	r.stats.add(counter.ShuffleBytes, in.bytes)
	r.Progress.setInputSize(in.bytes)

	err := r.withSlot(ctx, func(s *slot) error {
		buffer, err := s.bufferOf(r.sortMemory())
		if err != nil {
			return err
		}
		_, err = r.writePart(func(into sink) (int64, error) { return r.runReducer(ctx, in.inbox, in.bytes, buffer, into) })
		return err
	})
	if damaged, ok := errors.AsType[*spill.SegmentError](err); ok {
		r.MapLog.ReportFetchFailure(in.outputs[damaged.Origin], true, damaged.Err)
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
	var records, keys int64
	written, err := r.runMain(ctx, flow{
		role: "reducer", command: assignment.External(r.stage.Shuffle.Reducer), from: shuffle.Stored(), into: into, dropCounters: muted,
		input: func() string { return fmt.Sprintf("partition %d of %d", r.Index, r.Reducers) },
		feed: func(w io.Writer) error {
			return r.throughBuiltins(w, func(w io.Writer) (err error) {
				records, keys, err = r.mergeMeasured(ctx, w, inbox, buffer, shuffle)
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
