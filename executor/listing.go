package executor

import (
	"context"
	"slices"
	"strings"

	"sluice/executor/task"
	"sluice/internal/cluster/blob"
	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// loadListingInputs loads the results of earlier stages and rounds that a listing reads.
func (a *trackedAttempt) loadListingInputs(ctx context.Context, blobs blob.Store, loaded *task.Attempt) (err error) {
	loaded.Results = make(map[string][]plan.File, len(a.Results))
	for stage, name := range a.Results {
		if loaded.Results[stage], err = blob.LoadFiles(ctx, blobs, name); err != nil {
			return err
		}
	}
	if a.Feedback != "" {
		if loaded.Feedback, err = blob.LoadFiles(ctx, blobs, a.Feedback); err != nil {
			return err
		}
	}
	if a.Layout != "" {
		loaded.Layout, err = blob.LoadLayout(ctx, blobs, a.Layout)
	}
	return err
}

// listingOutcome stores a listing's layout as a blob, and returns the summary that the scheduler needs.
func listingOutcome(ctx context.Context, blobs blob.Store, sources []plan.Source, result protocol.TaskResult) (*protocol.AttemptOutcome, error) {
	layout := result.Layout
	name, err := blob.SaveLayout(ctx, blobs, layout)
	if err != nil {
		return nil, err
	}
	if result.Reused { // A reused stage has no tasks. The blob is stored anyway, for the next round of a loop.
		layout = &plan.Layout{LeftOut: layout.LeftOut}
	}
	listing := protocol.ListingResult{Layout: name, Reducers: layout.Reducers, Files: layout.Files, PreviousIndex: layout.Kept, RerunReason: result.RerunReason}
	var weight int64
	for index, split := range layout.Splits {
		source := &sources[split.Source]
		weight = smoothWeight(weight, splitter.Weight(split, source.Format))
		listing.Sizes = append(listing.Sizes, weight)
		if layout.Reuse != nil && layout.Reuse.Maps[index].Held {
			listing.Sizes[index] = 0
		}
		if source.LoopInvariant {
			listing.LoopInvariant = append(listing.LoopInvariant, index)
		}
	}
	if result.Reused {
		listing.Restored, result.Counters = result.Counters, nil
	} else if layout.Reuse != nil {
		listing.Entry = layout.Reuse.Stage
	}
	listing.LeftOut.Add(layout.LeftOut...)
	listing.Locations, listing.SplitLocations = locationsOf(layout.Splits)
	result.Warnings = append(result.Warnings, layout.Warnings...)
	return &protocol.AttemptOutcome{Result: result, Listing: listing}, nil
}

// locationsOf returns the distinct hosts and racks of the splits and, for each split, indexes into that list.
func locationsOf(splits []plan.Split) (places []string, at [][]int32) {
	at = make([][]int32, len(splits))
	indexOf := map[string]int32{}
	for i, split := range splits {
		names := slices.Clone(split.Hosts)
		for _, rack := range split.Racks {
			names = append(names, "/"+strings.TrimPrefix(rack, "/"))
		}
		for _, name := range names {
			if _, known := indexOf[name]; !known {
				indexOf[name], places = int32(len(places)), append(places, name)
			}
			if !slices.Contains(at[i], indexOf[name]) {
				at[i] = append(at[i], indexOf[name])
			}
		}
	}
	if places == nil {
		return nil, nil
	}
	return places, at
}

// smoothWeight gives a split the previous split's weight (its estimated cost) if the two hardly differ. The scheduler
// starts the heaviest splits first, so equal weights keep the maps in input order. A job that fails on a late split
// has then finished the earlier ones, which --resume reuses.
func smoothWeight(before, weight int64) int64 {
	if max(weight-before, before-weight) <= before/64 {
		return before
	}
	return weight
}
