package splitter

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sluice/internal/data/input"
	"sluice/internal/data/record"
	"sluice/internal/plan"
)

// chooseBounds computes the partition boundaries of a stage with total_order, from the keys that its sampling stage wrote.
func (l *stagePlanner) chooseBounds(ctx context.Context, layout *plan.Layout) error {
	shuffle := l.stage.Shuffle
	if shuffle == nil || shuffle.Total == nil {
		return nil
	}
	side := slices.IndexFunc(l.stage.Sides, func(side plan.Side) bool { return side.Name == shuffle.Total.Sample })
	var sample bytes.Buffer
	for _, file := range layout.Sides[side] {
		if err := input.CopySide(ctx, &sample, file); err != nil {
			return err
		}
	}
	if len(layout.Sides[side]) == 0 && shuffle.Reducers == 0 {
		layout.Reducers = 1
	}
	layout.Sides[side] = nil
	var err error
	layout.Bounds, err = record.Bounds(sample.Bytes(), layout.Reducers)
	if err != nil {
		return fmt.Errorf("read the sample for total_order: %w", err)
	}
	if l.previous.Reducers == layout.Reducers && boundsStillBalanced(l.previous.Bounds, sample.Bytes(), layout.Reducers) {
		layout.Bounds = l.previous.Bounds
	}
	return nil
}

// boundsStillBalanced reports whether each boundary of a previous run is within a quarter of a partition of the ideal one.
// Any boundaries give a total order, but cached map output can be reused only with the boundaries that it was written for.
func boundsStillBalanced(bounds [][]byte, sample []byte, parts int) bool {
	const steps = 4
	if len(bounds) == 0 || len(bounds) != parts-1 {
		return false
	}
	fine, _ := record.Bounds(sample, steps*parts) // The caller has parsed this sample without error.
	if len(fine) != steps*parts-1 {
		return false
	}
	for i, bound := range bounds {
		today := steps*(i+1) - 1
		if bytes.Compare(bound, fine[today-1]) < 0 || bytes.Compare(bound, fine[today+1]) > 0 {
			return false
		}
	}
	return true
}

// canSkipSampling reports whether this is the sampling stage of a step that will have only one reducer.
func (l *stagePlanner) canSkipSampling(work workload) bool {
	if l.job.Resume && l.previous.Listed != 0 { // The failed run did sample, and this run will keep its number of reducers.
		return false
	}
	return l.stage.Samples != "" && l.LastRound == nil && l.loop == nil && work.reducers(userStage(l.job, l.stage).Shuffle.Reducers) == 1
}
