package input

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sluice/internal/plan"
	keys "sluice/internal/record"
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
	return nil
}

// needsNoSample reports whether the stage is the sampler of one that will have a single reducer.
func (l *stageLister) needsNoSample(work load) bool {
	return l.stage.Samples != "" && l.Layout == nil && l.loop == nil && work.reducers(served(l.job, l.stage).Shuffle.Reducers) == 1
}
