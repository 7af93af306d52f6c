package sim

import (
	"math/rand/v2"
	"slices"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func (j *job) list(a *attempt) *protocol.AttemptOutcome {
	stage, shape := &j.Plan.Stages[a.Stage], j.Stages[a.Stage]
	l := &layout{}
	read := func(inputs []plan.Input, feedback bool) (content uint64) {
		blobs := []string{a.Feedback}
		if !feedback || a.Feedback == "" {
			blobs = nil
			for _, input := range inputs {
				blobs = append(blobs, a.Results[input.Stage])
			}
		}
		for _, blob := range blobs {
			for _, name := range j.lists[blob] {
				content, l.parts = mix(content, j.staged[name].content), append(l.parts, name)
			}
		}
		return content
	}
	for _, side := range stage.Sides {
		l.sides = mix(l.sides, read(side.Inputs, side.Feedback))
	}
	listing := protocol.ListingResult{Layout: a.ID, Reducers: shape.Reducers, Files: shape.Maps, PreviousIndex: map[int]int{}}
	for _, source := range stage.Sources {
		l.sources = append(l.sources, read(source.Inputs, source.Feedback))
		for range shape.Maps {
			index := len(listing.Sizes)
			listing.Sizes = append(listing.Sizes, j.size(a.Stage, index))
			if source.LoopInvariant {
				listing.LoopInvariant = append(listing.LoopInvariant, index)
			}
			if source.LoopInvariant && a.Layout != "" {
				listing.PreviousIndex[index] = index
			}
		}
	}
	j.placeSplits(&listing, a.Stage)
	j.layouts[a.ID] = l
	return &protocol.AttemptOutcome{Listing: listing}
}

// placeSplits puts each split on randomly chosen executors. Every attempt at the listing chooses the same.
func (j *job) placeSplits(listing *protocol.ListingResult, stage int) {
	w, replicas := j.world, min(j.Stages[stage].Replicas, j.world.Executors)
	if replicas == 0 {
		return
	}
	for _, n := range w.nodes {
		listing.Locations = append(listing.Locations, n.name)
	}
	for _, n := range w.nodes[:min(w.Racks, len(w.nodes))] {
		listing.Locations = append(listing.Locations, "/"+n.rack)
	}
	random := rand.New(rand.NewPCG(w.Seed, uint64(stage)+1))
	for range listing.Sizes {
		var at []int32
		for hosts := 0; hosts < replicas; {
			host := int32(random.IntN(w.Executors))
			if slices.Contains(at, host) {
				continue
			}
			at, hosts = append(at, host), hosts+1
			if rack := int32(w.Executors) + host%int32(max(w.Racks, 1)); w.Racks > 0 && !slices.Contains(at, rack) {
				at = append(at, rack)
			}
		}
		listing.SplitLocations = append(listing.SplitLocations, at)
	}
}
