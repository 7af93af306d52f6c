package input

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	keys "sluice/internal/data/record"
	"sluice/internal/plan"
)

// chooseBounds turns the sample of a stage with a total order into its layout's bounds.
func (l *stageLister) chooseBounds(ctx context.Context, layout *plan.Layout) error {
	shuffle := l.stage.Shuffle
	if shuffle == nil || shuffle.Total == nil {
		return nil
	}
	side := slices.IndexFunc(l.stage.Sides, func(side plan.Side) bool { return side.Name == shuffle.Total.Sample })
	var sample bytes.Buffer
	for _, file := range layout.Sides[side] {
		if err := CopySide(ctx, &sample, file); err != nil {
			return err
		}
	}
	if len(layout.Sides[side]) == 0 && shuffle.Reducers == 0 {
		layout.Reducers = 1
	}
	layout.Sides[side] = nil
	var err error
	if layout.Bounds, err = keys.Bounds(sample.Bytes(), layout.Reducers); err != nil {
		return fmt.Errorf("read the sample for total_order: %w", err)
	}
	if l.recalled.reducers == layout.Reducers && sharesEvenly(l.recalled.bounds, sample.Bytes(), layout.Reducers) {
		layout.Bounds = l.recalled.bounds
	}
	return nil
}

// sharesEvenly reports whether each of an earlier run's bounds lies within a quarter of a part of
// today's. Any bounds give a total order, but a map's output is of use only under its own.
func sharesEvenly(bounds [][]byte, sample []byte, parts int) bool {
	const steps = 4
	if len(bounds) == 0 || len(bounds) != parts-1 {
		return false
	}
	fine, _ := keys.Bounds(sample, steps*parts) // The sample has been read once.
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

// needsNoSample reports whether the stage is the sampler of one that will have a single reducer.
func (l *stageLister) needsNoSample(work load) bool {
	if l.job.Resume && l.recalled.listed != 0 { // The run that failed took a sample, for reducers that this one keeps.
		return false
	}
	return l.stage.Samples != "" && l.LastRound == nil && l.loop == nil && work.reducers(served(l.job, l.stage).Shuffle.Reducers) == 1
}
