package input

import (
	"context"
	"time"

	"sluice/internal/plan"
)

func (l *stageLister) lay(ctx context.Context, clusterSlots int) (*plan.Layout, error) {
	l.started = time.Now()
	sets, origins, err := l.listSources(ctx)
	if err != nil {
		return nil, err
	}
	l.recall(ctx, origins)
	sides, err := l.listSides(ctx)
	if err != nil {
		return nil, err
	}
	layout := &plan.Layout{}
	needsTasks := !l.needsNoSample(measure(sets, clusterSlots))
	if needsTasks {
		if layout.LeftOut, err = l.examine(ctx, sets); err != nil {
			return nil, err
		}
		if err := checkContents(ctx, sets, sides); err != nil {
			return nil, err
		}
	}
	if l.finished(ctx, sets, origins, sides) {
		return layout, nil
	}
	if l.job.Incremental && l.recalled.listed == 0 {
		l.recall(ctx, origins) // The Memory may by now know another job that has the same maps.
	}
	records := map[int]*sourceRecord{}
	if needsTasks {
		if err := l.laySources(ctx, layout, records, sets, origins, clusterSlots); err != nil {
			return nil, err
		}
	}
	if err := l.place(ctx, layout, l.stage.Sources, clusterSlots); err != nil {
		return nil, err
	}
	l.addUnchanged(layout)
	layout.Sides = sides
	if err := l.chooseBounds(ctx, layout); err != nil {
		return nil, err
	}
	l.remember(records, sets, layout)
	return layout, nil
}

// examine learns all that a file's identity needs: how it is packed, where its records end, and its hash.
func (l *stageLister) examine(ctx context.Context, sets []dataSet) (leftOut []plan.LeftOutLine, err error) {
	listed := time.Now()
	for i := range sets {
		set := &sets[i]
		unfinished, err := set.inspect(ctx, listed)
		if err != nil {
			return nil, err
		}
		if !l.stage.Auxiliary {
			leftOut = append(leftOut, unfinished...)
		}
		isPlain := func(file plan.File) bool {
			return set.Format.Kind != plan.PathsFormat && packingOf(file, set.Format) == ""
		}
		set.blockHashes, err = hashFiles(ctx, set.files, l.chooseToHash(ctx, set.files, set.modified, isPlain))
		if err != nil {
			return nil, err
		}
	}
	return leftOut, nil
}

// laySources cuts the listed files into the layout's splits. If there is a Memory, it adds each
// source's record to records.
func (l *stageLister) laySources(ctx context.Context, layout *plan.Layout, records map[int]*sourceRecord, sets []dataSet, origins []origin, clusterSlots int) error {
	fresh, reducers, err := l.recogniseSets(ctx, sets, origins, measure(sets, clusterSlots))
	if err != nil {
		return err
	}
	layout.Reducers = reducers
	passedOn := map[string]bool{}
	for i, set := range sets {
		source := origins[i].source
		if l.Cache != nil && records[source] == nil {
			records[source] = &sourceRecord{}
			if earlier := l.recalled.sources[source]; earlier != nil {
				records[source].splits = earlier.splits
			}
		}
		splits, err := set.split(ctx, fresh, records[source])
		if err != nil {
			return err
		}
		for _, split := range splits {
			split.Source, split.FromStage = source, origins[i].fromStage
			if isFirstPart := l.stage.Shuffle == nil && !passedOn[string(split.Header)]; isFirstPart || !set.HeaderOnce {
				passedOn[string(split.Header)], split.Header = true, nil
			}
			layout.Splits = append(layout.Splits, split)
		}
		if !origins[i].fromStage {
			layout.Files, layout.Bytes = layout.Files+len(set.files), layout.Bytes+set.bytes
		}
	}
	return nil
}
