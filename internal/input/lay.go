package input

import (
	"context"
	"time"

	"sluice/internal/plan"
)

// laySources cuts the listed files into splits.
func (l *stageLister) laySources(ctx context.Context, sets []dataSet, origins []origin, clusterSlots int) (*plan.Layout, error) {
	layout, listed := &plan.Layout{}, time.Now()
	if l.stage.Samples != "" && l.needsNoSample(measure(sets, clusterSlots)) {
		return layout, nil
	}
	for _, set := range sets {
		leftOut, err := set.inspect(ctx, listed)
		if err != nil {
			return nil, err
		}
		if !l.stage.Auxiliary {
			layout.LeftOut = append(layout.LeftOut, leftOut...)
		}
	}
	load := measure(sets, clusterSlots)
	if l.job.Incremental {
		layout.Reducers = l.packSets(ctx, sets, origins, load)
	} else if shuffle := l.stage.Shuffle; shuffle != nil {
		layout.Reducers = load.reducers(shuffle.Reducers)
	}
	passedOn := map[string]bool{}
	for i, set := range sets {
		splits, err := set.split(ctx, load)
		if err != nil {
			return nil, err
		}
		for _, split := range splits {
			split.Source, split.FromStage = origins[i].source, origins[i].fromStage
			if isFirstPart := l.stage.Shuffle == nil && !passedOn[string(split.Header)]; isFirstPart || !set.HeaderOnce {
				passedOn[string(split.Header)], split.Header = true, nil
			}
			layout.Splits = append(layout.Splits, split)
		}
		if !origins[i].fromStage {
			layout.Files, layout.Bytes = layout.Files+len(set.files), layout.Bytes+set.bytes
		}
	}
	return layout, nil
}
